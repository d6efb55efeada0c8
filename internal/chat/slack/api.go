package slack

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"chela/internal/base/texts"
	"chela/internal/chat/channel"
	"chela/internal/chat/link"
)

const (
	botTokenAdvice = "copy the Bot User OAuth Token from the app's OAuth & Permissions page into channels.slack.botToken"
	appTokenAdvice = "make an app-level token (xapp-) with the scope connections:write on the app's Basic Information page, and set it as channels.slack.appToken"

	openSocket       = "apps.connections.open"
	postMessage      = "chat.postMessage"
	maxResponseBytes = 4 << 20
)

// apiError is an answer from Slack in which ok is false.
type apiError struct {
	method string
	OK     bool   `json:"ok"`
	Code   string `json:"error"`
	Needed string `json:"needed"`
}

func (r *apiError) Error() string {
	text := fmt.Sprintf("Slack refused %s: %s", r.method, r.Code)
	switch r.Code {
	case "invalid_auth", "not_authed", "token_revoked", "token_expired", "account_inactive", "not_allowed_token_type":
		if r.method == openSocket {
			return text + "; " + appTokenAdvice
		}
		return text + "; " + botTokenAdvice
	case "missing_scope":
		return text + "; give the app the scope " + r.Needed + " and reinstall it"
	case "not_in_channel":
		return text + "; add the app to the channel with /invite"
	case "channel_not_found":
		return text + "; a target is the id of a channel that the app is in, or user:ID for a person"
	case "messages_tab_disabled":
		return text + "; switch on the Messages Tab on the app's App Home page"
	}
	return text
}

// isTemporary reports whether the fault is on Slack's side. All of Slack's many other errors are about the request.
func (r *apiError) isTemporary() bool {
	switch r.Code {
	case "", "internal_error", "fatal_error", "service_unavailable", "request_timeout", "unknown_error", "team_added_to_org",
		"org_login_required", "migration_in_progress", "external_channel_migrating", "too_many_websockets", "update_failed", "message_limit_exceeded":
		return true
	}
	return false
}

func codeOf(err error) string {
	if r, ok := errors.AsType[*apiError](err); ok {
		return r.Code
	}
	return ""
}

// rateOf returns the limit that a call counts against, and Slack's documented rate for it.
func rateOf(method string, args url.Values) (key string, gap time.Duration, burst int) {
	switch method {
	case postMessage:
		return method + " " + args.Get("channel"), time.Second, 3
	case "auth.test", openSocket: // the receiver's backoff paces these
		return method, 0, 1
	case "users.info", "files.info", "files.getUploadURLExternal", "files.completeUploadExternal":
		return method, time.Minute / 100, 10
	case "conversations.history", "conversations.replies": // a catch-up reads all of its chats at once
		return method, time.Minute / 50, link.CatchUpChats
	default:
		return method, time.Minute / 50, 10
	}
}

// call waits for the rate limit, makes one attempt at a method, and reads the answer into result.
func (a *adapter) call(ctx context.Context, method string, args url.Values, result any) error {
	key, gap, burst := rateOf(method, args)
	done, err := a.limiter.Acquire(ctx, key)
	if err != nil {
		return err
	}
	defer done()
	err = a.request(ctx, method, args, result)
	if wait := channel.RetryAfter(err); wait > 0 {
		a.limiter.Pause(key, wait)
	} else {
		a.limiter.Record(key, gap, burst)
	}
	return err
}

func (a *adapter) request(ctx context.Context, method string, args url.Values, result any) error {
	ctx, cancel := context.WithTimeout(ctx, link.Timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, a.root.JoinPath(method).String(), strings.NewReader(args.Encode()))
	if err != nil {
		return err
	}
	token := a.botToken
	if method == openSocket {
		token = a.appToken
	}
	request.Header.Set("Authorization", "Bearer "+token)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := link.Do(link.WithoutRedirects(a.client), request)
	if err != nil {
		return fmt.Errorf("cannot reach Slack: %w", err)
	}
	defer response.Body.Close()
	data, err := io.ReadAll(io.LimitReader(response.Body, maxResponseBytes))
	answer := &apiError{method: method}
	if err == nil {
		err = json.Unmarshal(data, answer)
	}
	answer.Code = texts.Line(strings.ReplaceAll(answer.Code, token, "[token]"), 100)
	switch {
	case response.StatusCode == http.StatusTooManyRequests || answer.Code == "ratelimited" || answer.Code == "rate_limited":
		wait := cmp.Or(link.ParseSeconds(response.Header.Get("Retry-After")), time.Second)
		return &channel.Error{Err: fmt.Errorf("the rate limit of Slack's %s has been reached", method), RetryAfter: wait}
	case response.StatusCode >= http.StatusInternalServerError || response.StatusCode != http.StatusOK && answer.Code == "":
		return fmt.Errorf("the answer to Slack's %s was %d (%s)", method, response.StatusCode, http.StatusText(response.StatusCode))
	case err == nil && !answer.OK:
		return &channel.Error{Err: answer, Permanent: !answer.isTemporary()}
	case err == nil && result != nil:
		err = json.Unmarshal(data, result)
	}
	if err != nil {
		return fmt.Errorf("cannot read the answer to Slack's %s: %w", method, err)
	}
	return nil
}
