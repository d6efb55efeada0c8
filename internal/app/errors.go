package app

import (
	"chela/internal/base/errs"
	"chela/internal/store"
)

func notFound(format string, args ...any) error { return errs.Tag(store.ErrNotFound, format, args...) }
