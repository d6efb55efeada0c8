package protocol

import (
	"errors"
	"slices"

	"chela/internal/base/errs"
	"chela/internal/core/work"
	"chela/internal/engine/runner"
	"chela/internal/store"
)

// The codes of an Error.
const (
	InvalidRequest = "INVALID_REQUEST"
	Unavailable    = "UNAVAILABLE"
	Forbidden      = "FORBIDDEN"
)

// Error is a refused or failed request. On both sides of the socket, errors.Is matches it against the chela errors
// that it was made from.
type Error struct {
	Code         string  `json:"code"`
	Message      string  `json:"message"`
	Retryable    bool    `json:"retryable,omitempty"`
	RetryAfterMs int64   `json:"retryAfterMs,omitempty"`
	Details      Details `json:"details,omitzero"`
}

// Details are the parts of an Error that programs act on.
type Details struct {
	Code             string     `json:"code,omitempty"`
	ExpectedProtocol int        `json:"expectedProtocol,omitempty"`
	Kinds            []string   `json:"kinds,omitempty"`
	Cause            work.Cause `json:"cause,omitempty"`
}

// errorKind is an error that keeps its identity across the socket.
type errorKind struct {
	name      string
	err       error
	code      string
	retryable bool
}

func errorKinds() []errorKind {
	return []errorKind{
		{"invalid", errs.ErrInvalid, InvalidRequest, false},
		{"not_found", store.ErrNotFound, InvalidRequest, false},
		{"exists", store.ErrExists, InvalidRequest, false},
		{"archived", store.ErrArchived, InvalidRequest, false},
		{"id_taken", store.ErrIDTaken, InvalidRequest, false},
		{"queue_full", store.ErrQueueFull, Unavailable, true},
		{"disk_full", store.ErrDiskFull, Unavailable, true},
		{"damaged", store.ErrDamaged, Unavailable, false},
		{"draining", runner.ErrDraining, Unavailable, true},
		{"elsewhere", runner.ErrOtherProcess, Unavailable, false},
		// This comes last so that it overrules the error that caused it. The message is stored, so sending a new copy would
		// run it twice.
		{"deferred", runner.ErrDeferred, Unavailable, false},
	}
}

// ErrorOf makes the wire form of err.
func ErrorOf(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		copied := *e
		return &copied
	}
	e := &Error{Code: Unavailable, Message: err.Error()}
	for _, k := range errorKinds() {
		if errors.Is(err, k.err) {
			e.Code, e.Retryable, e.Details.Kinds = k.code, k.retryable, append(e.Details.Kinds, k.name)
		}
	}
	if caused, ok := errors.AsType[*work.Error](err); ok {
		e.Details.Cause = caused.Cause
	}
	return e
}

func (e *Error) Error() string { return e.Message }

// Unwrap returns the errors that e was made from.
func (e *Error) Unwrap() []error {
	var errs []error
	for _, k := range errorKinds() {
		if slices.Contains(e.Details.Kinds, k.name) {
			errs = append(errs, k.err)
		}
	}
	if e.Details.Cause != "" {
		errs = append(errs, &work.Error{Cause: e.Details.Cause, Err: errors.New(e.Message)})
	}
	return errs
}
