// Package errs makes errors that have a message for people and a kind for errors.Is.
package errs

import (
	"errors"
	"fmt"
)

// ErrInvalid marks a request that is wrong in itself, so that sending it again will not help.
var ErrInvalid = errors.New("invalid request")

// Invalid formats an error that matches ErrInvalid.
func Invalid(format string, args ...any) error { return Tag(ErrInvalid, format, args...) }

// Tag formats an error that matches kind, without adding kind's text to the message.
func Tag(kind error, format string, args ...any) error {
	return tagged{fmt.Errorf(format, args...), kind}
}

type tagged struct {
	error
	kind error
}

func (t tagged) Is(target error) bool { return target == t.kind }

func (t tagged) Unwrap() error { return t.error }
