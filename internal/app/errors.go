package app

import (
	"errors"

	"chela/internal/base/errs"
	"chela/internal/store"
)

// ErrInvalid marks a request that is wrong in itself, so that sending it again will not help.
var ErrInvalid = errs.ErrInvalid

func invalid(format string, args ...any) error { return errs.Invalid(format, args...) }

func notFound(format string, args ...any) error { return errs.Tag(store.ErrNotFound, format, args...) }

func ignoreNotFound(err error) error {
	if errors.Is(err, store.ErrNotFound) {
		return nil
	}
	return err
}
