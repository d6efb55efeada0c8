package app

import (
	"context"
	"errors"
	"fmt"

	"chela/internal/event"
	"chela/internal/store"
	"chela/internal/transcript"
	"chela/internal/work"
)

// Service is what the command line needs of a chela: an App in this process, or a gateway's.
type Service interface {
	Resolve(ctx context.Context, address Address) (Address, error)
	Turn(ctx context.Context, in work.Input, onEvent func(event.Event)) (work.Outcome, error)
	Stop(ctx context.Context, sessionKey, inputID string) (runIDs []string, err error)

	Find(ctx context.Context, agent, name string) (store.Session, error)
	Sessions(ctx context.Context, filter store.Filter) (Page, error)
	Entries(ctx context.Context, sessionID string, from, to int64) ([]transcript.Entry, error)
	Change(ctx context.Context, sessionKey string, action Action) (store.Session, error)
	Import(ctx context.Context, request Import) (store.Session, error)

	Usage(ctx context.Context, days int) (store.Report, error)
	Status(ctx context.Context) (Status, error)
	Close() error
}

// ErrInvalid marks a request that is wrong in itself, so that sending it again will not help.
var ErrInvalid = errors.New("invalid request")

// tagged is an error with words of its own that errors.Is also finds to be kind.
type tagged struct {
	error
	kind error
}

func (t tagged) Is(target error) bool { return target == t.kind }
func (t tagged) Unwrap() error        { return t.error }

func invalid(format string, args ...any) error {
	return tagged{fmt.Errorf(format, args...), ErrInvalid}
}

func notFound(format string, args ...any) error {
	return tagged{fmt.Errorf(format, args...), store.ErrNotFound}
}
