package app

import (
	"context"

	"chela/internal/core/event"
	"chela/internal/core/transcript"
	"chela/internal/core/work"
	"chela/internal/store"
)

// Service is what the command line needs of a chela: an App in this process, or a gateway's.
type Service interface {
	Resolve(ctx context.Context, address Address) (Address, error)
	Turn(ctx context.Context, in work.Input, onEvent func(event.Event)) (work.Outcome, error)
	Stop(ctx context.Context, sessionKey, inputID string) (runIDs []string, err error)

	Find(ctx context.Context, agent, name string) (store.Session, error)
	Sessions(ctx context.Context, filter store.SessionFilter) (Page, error)
	Entries(ctx context.Context, sessionID string, from, to int64) ([]transcript.Entry, error)
	Change(ctx context.Context, sessionKey string, action Action) (store.Session, error)
	Import(ctx context.Context, request Import) (store.Session, error)

	Usage(ctx context.Context, days int) (store.UsageReport, error)
	Status(ctx context.Context) (Status, error)
	Close() error
}
