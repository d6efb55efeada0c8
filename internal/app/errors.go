package app

import (
	"errors"
	"fmt"

	"chela/internal/store"
)

// ErrInvalid marks a request that is wrong in itself, so that sending it again will not help.
var ErrInvalid = errors.New("invalid request")

// tagged is an error with words of its own that errors.Is also finds to be kind.
type tagged struct {
	error
	kind error
}

func (t tagged) Is(target error) bool { return target == t.kind }

func (t tagged) Unwrap() error { return t.error }

func invalid(format string, args ...any) error {
	return tagged{fmt.Errorf(format, args...), ErrInvalid}
}

func notFound(format string, args ...any) error {
	return tagged{fmt.Errorf(format, args...), store.ErrNotFound}
}

func ignoreNotFound(err error) error {
	if errors.Is(err, store.ErrNotFound) {
		return nil
	}
	return err
}
