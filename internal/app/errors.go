package app

import (
	"errors"

	"chela/internal/base/errs"
	"chela/internal/store"
)

func notFound(format string, args ...any) error { return errs.Tag(store.ErrNotFound, format, args...) }

func ignoreNotFound(err error) error {
	if errors.Is(err, store.ErrNotFound) {
		return nil
	}
	return err
}
