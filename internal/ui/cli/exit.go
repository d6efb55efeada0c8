package cli

import (
	"context"
	"errors"
	"fmt"

	"chela/internal/base/errs"
	"chela/internal/core/work"
)

// Exit statuses.
const (
	exitFailed      = 1
	exitUsage       = 2
	exitInterrupted = 130
)

// exitError is an error with an exit status. If it has no message, the failure has already been reported.
type exitError struct {
	status int
	err    error
}

func (e *exitError) Error() string {
	if e.err == nil {
		return ""
	}
	return e.err.Error()
}

func (e *exitError) Unwrap() error { return e.err }

// errReported ends a command that has already printed what went wrong.
var errReported error = &exitError{status: exitFailed}

// reportedIf returns errReported if failed is true, and otherwise nil.
func reportedIf(failed bool) error {
	if failed {
		return errReported
	}
	return nil
}

// errInterrupted ends a command that the user has interrupted. It has no message.
var errInterrupted error = &exitError{status: exitInterrupted}

// usageError returns an error for a mistake in the command line or the config.
func usageError(format string, args ...any) error {
	return &exitError{status: exitUsage, err: fmt.Errorf(format, args...)}
}

func exitStatus(err error) int {
	if e, ok := errors.AsType[*exitError](err); ok {
		return e.status
	}
	if e, ok := errors.AsType[*work.Error](err); ok && e.Cause == work.CauseConfig {
		return exitUsage
	}
	if errors.Is(err, errs.ErrInvalid) {
		return exitUsage
	}
	if errors.Is(err, context.Canceled) {
		return exitInterrupted
	}
	return exitFailed
}
