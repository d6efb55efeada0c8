package adapter

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"maunium.net/go/mautrix"

	"chela/internal/chat/channel"
	"chela/internal/chat/link"
)

// classify says whether and when a failed request may be tried again. Other errors pass unchanged.
func classify(err error) error {
	failure, ok := errors.AsType[mautrix.HTTPError](err)
	if _, classified := errors.AsType[*channel.Error](err); !ok || classified {
		return err
	}
	switch status := statusOf(err); {
	case status == 0:
		if cause, ok := errors.AsType[*url.Error](err); ok {
			return fmt.Errorf("the homeserver cannot be reached: %w", cause.Err)
		}
		return err
	case status == http.StatusTooManyRequests:
		return &channel.Error{Err: err, RetryAfter: retryAfter(failure)}
	case status == http.StatusRequestEntityTooLarge:
		return channel.Permanent("it is larger than the homeserver allows: %w", err)
	case status >= 500:
		return fmt.Errorf("the homeserver has failed: %w", err)
	case failure.RespError == nil: // a proxy's page, which it may show only while the homeserver restarts
		return fmt.Errorf("the answer (%w) is not a Matrix homeserver's; check channels.matrix.homeserver", err)
	case status == http.StatusUnauthorized:
		return channel.Permanent("the homeserver refuses the access token (%w); set a new one, or a password", err)
	default:
		return &channel.Error{Err: err, Permanent: true}
	}
}

func retryAfter(failure mautrix.HTTPError) time.Duration {
	var fromBody time.Duration
	if failure.RespError != nil {
		ms, _ := failure.RespError.ExtraData["retry_after_ms"].(float64)
		fromBody = link.ParseSeconds(fmt.Sprint(ms / 1000))
	}
	return cmp.Or(fromBody, link.ParseSeconds(failure.Response.Header.Get("Retry-After")), 5*time.Second)
}

// statusOf returns the HTTP status that a request failed with, or 0.
func statusOf(err error) int {
	if failure, ok := errors.AsType[mautrix.HTTPError](err); ok && failure.Response != nil {
		return failure.Response.StatusCode
	}
	return 0
}

// refused reports whether the homeserver will never grant a request, although the bot is signed in.
func refused(err error) bool {
	return channel.IsPermanent(classify(err)) && statusOf(err) != http.StatusUnauthorized
}
