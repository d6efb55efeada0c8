package discord

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"chela/internal/app"
	"chela/internal/channel"
	"chela/internal/channel/link"
	"chela/internal/texts"
)

const (
	tokenAdvice = "copy it anew from the Bot page of the developer portal into channels.discord.token"

	everyRoute  = "global"
	requestGap  = time.Second / 40 // with requestsRun, under the 50 a second that a bot may make
	requestsRun = 8
	answerBytes = 4 << 20
)

// Discord's JSON error codes.
const (
	unknownChannel    = 10003
	unknownMessage    = 10008
	openingTooFast    = 40003
	tooLarge          = 40005
	missingAccess     = 50001
	cannotMessageUser = 50007
	missingPermission = 50013
	invalidForm       = 50035
	cannotReply       = 160002
)

// rest makes single attempts at requests, under the limits that Discord's answers announce.
type rest struct {
	root, token string
	client      *http.Client
	pacer       link.Pacer
	buckets     link.Memo[string] // by route: routes with the same bucket share a limit
}

// upload is a body that is not JSON.
type upload struct {
	io.Reader
	contentType string
	size        int64
}

// refusal is an answer other than success.
type refusal struct {
	status     int
	Code       int         `json:"code"`
	Message    string      `json:"message"`
	RetryAfter json.Number `json:"retry_after"`
	Global     bool        `json:"global"`
}

func (r *refusal) Error() string {
	text := fmt.Sprintf("Discord answered %d (%s)", r.status, cmp.Or(r.Message, http.StatusText(r.status)))
	switch {
	case r.status == http.StatusUnauthorized:
		return text + ": the token is refused; " + tokenAdvice
	case r.Code == missingAccess || r.Code == missingPermission:
		return text + "; let the bot view that channel, send messages and attach files there"
	case r.Code == cannotMessageUser:
		return text + "; they must share a server with the bot, and allow direct messages from it"
	case r.Code == unknownChannel:
		return text + "; a target is a channel's id, or user:ID for a person"
	case r.Code == tooLarge || r.status == http.StatusRequestEntityTooLarge:
		return text + "; the file is over Discord's limit for that chat"
	}
	return text
}

func codeOf(err error) int {
	if r, ok := errors.AsType[*refusal](err); ok {
		return r.Code
	}
	return 0
}

// call waits for its turn, sends body (nil, an upload or a value for JSON) and reads the answer into result.
func (r *rest) call(ctx context.Context, method, path string, body, result any) error {
	route, resource := routeOf(method, path)
	done, err := r.pacer.Turn(ctx, route+resource)
	if err != nil {
		return err
	}
	defer done()
	if bucket, ok := r.buckets.Get(route); ok {
		if done, err = r.pacer.Turn(ctx, bucket+resource); err != nil {
			return err
		}
		defer done()
	}
	if done, err = r.pacer.Turn(ctx, everyRoute); err != nil {
		return err
	}
	r.pacer.Spend(everyRoute, requestGap, requestsRun)
	done()

	header, err := r.request(ctx, method, path, body, result)
	limit := route
	if bucket := header.Get("X-RateLimit-Bucket"); bucket != "" {
		limit = "bucket " + bucket
		r.buckets.Put(route, limit)
	}
	if header.Get("X-RateLimit-Remaining") == "0" {
		r.pacer.Hold(limit+resource, link.Seconds(header.Get("X-RateLimit-Reset-After")))
	}
	refused, ok := errors.AsType[*refusal](err)
	if !ok {
		return err
	}
	if refused.status != http.StatusTooManyRequests {
		// A refusal with no code is a proxy's or a firewall's, and may pass.
		final := refused.Code != 0 && refused.Code != openingTooFast || refused.status == http.StatusUnauthorized || refused.status == http.StatusRequestEntityTooLarge
		return &channel.Error{Err: refused, Permanent: final && refused.status < http.StatusInternalServerError}
	}
	wait := cmp.Or(link.Seconds(refused.RetryAfter.String()), link.Seconds(header.Get("Retry-After")), time.Second)
	if refused.Global || header.Get("X-RateLimit-Global") != "" {
		r.pacer.Hold(everyRoute, wait)
	} else {
		r.pacer.Hold(limit+resource, wait)
	}
	return &channel.Error{Err: refused, RetryAfter: wait}
}

// routeOf splits a request into its kind and the channel or guild for which that kind is counted.
func routeOf(method, path string) (route, resource string) {
	steps := strings.Split(path, "/")
	for i, step := range steps {
		if isID(step) {
			steps[i], resource = ":id", cmp.Or(resource, " "+step)
		}
	}
	return method + " " + strings.Join(steps, "/"), resource
}

// request is call with no waiting.
func (r *rest) request(ctx context.Context, method, path string, body, result any) (http.Header, error) {
	content, isUpload := body.(upload)
	if !isUpload {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, link.Patience)
		defer cancel()
	}
	if !isUpload && body != nil {
		data, err := json.Marshal(body)
		if err != nil {
			return nil, err
		}
		content = upload{bytes.NewReader(data), "application/json", int64(len(data))}
	}
	request, err := http.NewRequestWithContext(ctx, method, r.root+path, content.Reader)
	if err != nil {
		return nil, link.Permanent("a request to Discord cannot be made; check apiRoot")
	}
	request.Header.Set("Authorization", "Bot "+r.token)
	request.Header.Set("User-Agent", "DiscordBot (chela, "+app.Version+")")
	if request.ContentLength = content.size; body != nil {
		request.Header.Set("Content-Type", content.contentType)
	}
	response, err := link.Do(r.client, request)
	if err != nil {
		return nil, fmt.Errorf("cannot reach Discord: %w", err)
	}
	defer response.Body.Close()
	data, err := io.ReadAll(io.LimitReader(response.Body, answerBytes))
	if response.StatusCode >= http.StatusMultipleChoices {
		refused := &refusal{status: response.StatusCode}
		_ = json.Unmarshal(data, refused) // a proxy's page leaves the status to go by
		refused.Message = texts.Line(r.masked(refused.Message), 200)
		return response.Header, refused
	}
	if err == nil && result != nil {
		err = json.Unmarshal(data, result)
	}
	if err != nil {
		return response.Header, fmt.Errorf("cannot read Discord's answer: %w", err)
	}
	return response.Header, nil
}

func (r *rest) masked(text string) string { return strings.ReplaceAll(text, r.token, "[token]") }
