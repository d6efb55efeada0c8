package openaiapi

import (
	"errors"
	"fmt"
	"net/http"

	"chela/internal/api/protocol"
	"chela/internal/base/errs"
	"chela/internal/core/work"
	"chela/internal/engine/runner"
	"chela/internal/store"
)

// apiError is an error in the form of OpenAI's API.
type apiError struct {
	status               int
	code, message, param string
	// noRetry tells SDKs not to repeat the request. By default they repeat it after a 409, 429 or 5xx status.
	noRetry bool
}

func (f *apiError) Error() string { return f.message }

func newAPIError(status int, code, format string, args ...any) *apiError {
	return &apiError{status: status, code: code, message: fmt.Sprintf(format, args...)}
}

func invalidParam(param, code, format string, args ...any) error {
	return &apiError{status: http.StatusBadRequest, code: code, param: param, message: fmt.Sprintf(format, args...)}
}

func badRequest(param, format string, args ...any) error {
	return invalidParam(param, "invalid_request", format, args...)
}

// toAPIError classifies an error from the app.
func toAPIError(err error) *apiError {
	if f, ok := errors.AsType[*apiError](err); ok {
		return f
	}
	f := &apiError{message: err.Error()}
	switch {
	case errors.Is(err, errs.ErrInvalid):
		f.status, f.code = http.StatusBadRequest, "invalid_request"
	case errors.Is(err, store.ErrArchived):
		f.status, f.code, f.noRetry = http.StatusConflict, string(work.CauseArchived), true
	case errors.Is(err, store.ErrQueueFull):
		f.status, f.code = http.StatusTooManyRequests, "queue_full"
	case errors.Is(err, store.ErrDiskFull):
		f.status, f.code = http.StatusInsufficientStorage, "disk_full"
	case errors.Is(err, runner.ErrDeferred):
		f.status, f.code = http.StatusServiceUnavailable, "deferred"
	case errors.Is(err, runner.ErrDraining):
		f.status, f.code = http.StatusServiceUnavailable, "draining"
	default: // The message may have been accepted, so a retry is not safe.
		f.status, f.code, f.noRetry = http.StatusInternalServerError, string(work.CauseInternal), true
	}
	return f
}

// runError converts an outcome other than OK. Tools may have run, so the error asks the client not to retry.
func runError(o work.Outcome) *apiError {
	f := &apiError{code: string(o.Cause), message: o.Error, noRetry: true}
	switch o.Cause {
	case work.CauseConfig:
		f.status = http.StatusBadRequest
	case work.CauseChanged, work.CauseArchived, work.CauseStopped:
		f.status = http.StatusConflict
	case work.CauseLimit, work.CauseDropped:
		f.status = http.StatusTooManyRequests
	case work.CauseModel:
		f.status = http.StatusBadGateway
	case work.CauseTimeout:
		f.status = http.StatusGatewayTimeout
	default:
		f.status = http.StatusInternalServerError
	}
	return f
}

func (f *apiError) object() object {
	kind := "invalid_request_error"
	if f.status == http.StatusTooManyRequests {
		kind = "rate_limit_error"
	} else if f.status >= http.StatusInternalServerError {
		kind = "server_error"
	}
	return object{"message": f.message, "type": kind, "code": f.code, "param": orNull(f.param)}
}

func (f *apiError) write(w http.ResponseWriter) {
	if f.noRetry {
		w.Header().Set("X-Should-Retry", "false")
	}
	protocol.WriteJSON(w, f.status, object{"error": f.object()})
}

func orNull(text string) any {
	if text == "" {
		return nil
	}
	return text
}
