package telegram

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"chela/internal/base/texts"
	"chela/internal/chat/channel"
	"chela/internal/chat/link"
)

const (
	maxResponseBytes = 32 << 20
	callTimeout      = time.Minute // longer than a poll
)

type params map[string]any

// apiError is an answer from Telegram in which ok is false.
type apiError struct {
	method      string
	Code        int    `json:"error_code"`
	Description string `json:"description"`
	Parameters  struct {
		RetryAfter json.Number `json:"retry_after"`
		MigrateTo  int64       `json:"migrate_to_chat_id"`
	} `json:"parameters"`
}

func (r *apiError) Error() string {
	hint := ""
	switch r.Code {
	case http.StatusUnauthorized, http.StatusNotFound:
		hint = "; check the bot's token against @BotFather's"
	case http.StatusForbidden:
		hint = "; a person has to start or unblock the bot, and a group has to have it as a member"
	case http.StatusConflict:
		hint = "; if this lasts over a minute, another program uses this bot: stop it, or give chela a bot of its own"
	}
	return fmt.Sprintf("Telegram refused %s: %s (%d)%s", r.method, r.Description, r.Code, hint)
}

func apiErrorOf(err error) apiError {
	if r, ok := errors.AsType[*apiError](err); ok {
		return *r
	}
	return apiError{}
}

// errorMentions reports whether err is an apiError whose description has any of these phrases. Telegram has no codes for
// the reasons.
func errorMentions(err error, phrases ...string) bool {
	description := strings.ToLower(apiErrorOf(err).Description)
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(description, phrase) })
}

func (a *adapter) call(ctx context.Context, method string, p params, result any) error {
	body, err := link.JSON(p)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return a.post(ctx, method, body, result)
}

func (a *adapter) post(ctx context.Context, method string, body link.Body, result any) error {
	req, err := body.Request(ctx, http.MethodPost, a.root+"/bot"+a.token+"/"+method)
	if err != nil {
		return a.networkError(ctx, err)
	}
	resp, err := link.Do(a.client, req)
	if err != nil {
		return a.networkError(ctx, err)
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(io.LimitReader(resp.Body, maxResponseBytes))
	if err != nil {
		return a.networkError(ctx, err)
	}
	var answer struct {
		OK     *bool           `json:"ok"`
		Result json.RawMessage `json:"result"`
	}
	r := &apiError{method: method, Code: resp.StatusCode}
	switch {
	case json.Unmarshal(data, &answer) != nil || answer.OK == nil: // a proxy's error page says nothing about whether the message can be sent
		return &channel.Error{
			Err:       fmt.Errorf("the answer to %s (HTTP %d) is not the Bot API's; if this lasts, check apiRoot and any proxy", method, resp.StatusCode),
			Permanent: resp.StatusCode == http.StatusRequestEntityTooLarge,
		}
	case *answer.OK && result == nil:
		return nil
	case *answer.OK:
		return json.Unmarshal(answer.Result, result)
	}
	_ = json.Unmarshal(data, r) // if this fails, the HTTP status is used
	r.Description = texts.Line(a.redact(r.Description), 300)
	temporary := r.Code < 400 || r.Code >= 500 || r.Code == http.StatusRequestTimeout || r.Code == http.StatusConflict || r.Code == http.StatusTooManyRequests
	failure := &channel.Error{Err: r, Permanent: !temporary, RetryAfter: link.ParseSeconds(r.Parameters.RetryAfter.String())}
	if r.Parameters.MigrateTo != 0 {
		failure.MovedTo = strconv.FormatInt(r.Parameters.MigrateTo, 10)
	}
	return failure
}

// networkError describes a failed request. It keeps only the redacted text of err, since the token is part of every
// address.
func (a *adapter) networkError(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return fmt.Errorf("no answer came from Telegram: %w", ctx.Err())
	}
	return errors.New("cannot reach Telegram: " + a.redact(err.Error()))
}

func (a *adapter) redact(text string) string {
	return strings.NewReplacer(a.token, "<token>", url.QueryEscape(a.token), "<token>").Replace(text)
}

// Download implements channel.Adapter.
func (a *adapter) Download(ctx context.Context, attached channel.Attachment) (io.ReadCloser, error) {
	var file struct {
		Path string `json:"file_path"`
	}
	if err := a.call(ctx, "getFile", params{"file_id": attached.ID}, &file); err != nil {
		return nil, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, a.root+"/file/bot"+a.token+"/"+(&url.URL{Path: file.Path}).EscapedPath(), nil)
	if err != nil {
		return nil, a.networkError(ctx, err)
	}
	resp, err := link.Do(a.client, req)
	if err != nil {
		return nil, a.networkError(ctx, err)
	}
	if resp.StatusCode != http.StatusOK {
		return nil, errors.Join(fmt.Errorf("the file did not come from Telegram (HTTP %d)", resp.StatusCode), resp.Body.Close())
	}
	return resp.Body, nil
}
