package discord

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"chela/internal/base/texts"
	"chela/internal/base/version"
	"chela/internal/chat/channel"
	"chela/internal/chat/link"
)

const (
	tokenAdvice = "copy it anew from the Bot page of the developer portal into channels.discord.token"

	everyRoute       = "global"
	requestGap       = time.Second / 40 // with requestBurst, under the 50 a second that a bot may make
	requestBurst     = 8
	maxResponseBytes = 4 << 20
)

// restClient makes single attempts at requests, within the rate limits that Discord's answers announce.
type restClient struct {
	root, token string
	client      *http.Client
	limiter     link.Limiter
	buckets     link.Cache[string] // by route: routes with the same bucket share a limit
}

// call waits for the rate limits, sends body (nil, a link.Body or a value for JSON) and reads the answer into result.
func (r *restClient) call(ctx context.Context, method, path string, body, result any) error {
	route, resource := routeOf(method, path)
	done, err := r.limiter.Acquire(ctx, route+resource)
	if err != nil {
		return err
	}
	defer done()
	if bucket, ok := r.buckets.Get(route); ok {
		if done, err = r.limiter.Acquire(ctx, bucket+resource); err != nil {
			return err
		}
		defer done()
	}
	if err := r.limiter.Wait(ctx, everyRoute, requestGap, requestBurst); err != nil {
		return err
	}

	header, err := r.request(ctx, method, path, body, result)
	limit := route
	if bucket := header.Get("X-RateLimit-Bucket"); bucket != "" {
		limit = "bucket " + bucket
		r.buckets.Put(route, limit)
	}
	if header.Get("X-RateLimit-Remaining") == "0" {
		r.limiter.Pause(limit+resource, link.ParseSeconds(header.Get("X-RateLimit-Reset-After")))
	}
	refused, ok := errors.AsType[*apiError](err)
	if !ok {
		return err
	}
	if refused.status != http.StatusTooManyRequests {
		return &channel.Error{Err: refused, Permanent: refused.isPermanent()}
	}
	wait := cmp.Or(link.ParseSeconds(refused.RetryAfter.String()), link.ParseSeconds(header.Get("Retry-After")), time.Second)
	if refused.Global || header.Get("X-RateLimit-Global") != "" {
		r.limiter.Pause(everyRoute, wait)
	} else {
		r.limiter.Pause(limit+resource, wait)
	}
	return &channel.Error{Err: refused, RetryAfter: wait}
}

// routeOf splits a request into its route, without ids, and the channel or guild for which Discord counts that route's
// limit.
func routeOf(method, path string) (route, resource string) {
	path, _, _ = strings.Cut(path, "?")
	steps := strings.Split(path, "/")
	for i, step := range steps {
		if isID(step) {
			steps[i], resource = ":id", cmp.Or(resource, " "+step)
		}
	}
	return method + " " + strings.Join(steps, "/"), resource
}

// request is like call, but does not wait for any rate limit.
func (r *restClient) request(ctx context.Context, method, path string, body, result any) (http.Header, error) {
	content, isUpload := body.(link.Body)
	if !isUpload {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, link.Timeout)
		defer cancel()
	}
	if !isUpload && body != nil {
		var err error
		if content, err = link.JSON(body); err != nil {
			return nil, err
		}
	}
	request, err := content.Request(ctx, method, r.root+path)
	if err != nil {
		return nil, channel.Permanent("a request to Discord cannot be made; check apiRoot")
	}
	request.Header.Set("Authorization", "Bot "+r.token)
	request.Header.Set("User-Agent", "DiscordBot (chela, "+version.Number+")")
	response, err := link.Do(r.client, request)
	if err != nil {
		return nil, fmt.Errorf("cannot reach Discord: %w", err)
	}
	defer response.Body.Close()
	data, err := io.ReadAll(io.LimitReader(response.Body, maxResponseBytes))
	if response.StatusCode >= http.StatusMultipleChoices {
		refused := &apiError{status: response.StatusCode}
		_ = json.Unmarshal(data, refused) // if this is a proxy's page, only the status is used
		refused.Message = texts.Line(strings.ReplaceAll(refused.Message, r.token, "[token]"), 200)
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
