package outbox

import (
	"context"
	"io"
	"time"

	"chela/internal/core/work"
	"chela/internal/store"
)

// Store is the part of the database that holds what is to be sent.
type Store interface {
	TryLockOutbox(ctx context.Context) (bool, error)
	OutboxChanged() <-chan struct{}
	OutboxChats(ctx context.Context) ([]work.Route, error)

	Enqueue(ctx context.Context, key, runID string, out work.Outgoing) (int64, error)
	NextDelivery(ctx context.Context, chat work.Route) (store.Delivery, error)
	SaveDelivery(ctx context.Context, d store.Delivery, usedPreview bool) error
	RedirectDelivery(ctx context.Context, d store.Delivery) error
	FailDelivery(ctx context.Context, d store.Delivery, notifications store.Notifications) error
	RunInput(ctx context.Context, runID string) (work.Input, error)

	Previews(ctx context.Context, chat work.Route) ([]store.Preview, error)
	SetPreview(ctx context.Context, runID string, chat work.Route, messageID string) error
	ChatIDs(ctx context.Context, channel, id string) (current string, former []string, err error)
	MoveChat(ctx context.Context, channel, oldID, newID string) error

	SaveAttachment(ctx context.Context, name string, content io.Reader) (string, error)
	RemoveAttachments(paths ...string)
	SweepAttachments(ctx context.Context, cutoff time.Time) error
}
