package app

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"chela/internal/config"
	"chela/internal/core/work"
	"chela/internal/store"
)

// runRetention is how long the records of a run, and so the ids of its inputs, are remembered.
const runRetention = 30 * 24 * time.Hour

// Prune forgets the records of old runs. Conversations and totals of usage stay.
func (a *App) Prune(ctx context.Context) error {
	return a.store.Prune(ctx, time.Now().Add(-runRetention))
}

// pruneIfDue does a gateway's daily Prune for somebody who runs none.
func (a *App) pruneIfDue(ctx context.Context) {
	if due, _ := a.store.HasRunBefore(ctx, time.Now().Add(-runRetention-24*time.Hour)); due {
		_ = a.Prune(ctx) // the turn has gone well, and the next one tries again
	}
}

// CleanupRequest overrules session.maintenance.mode.
type CleanupRequest struct {
	DryRun  bool `json:"dryRun,omitempty"`
	Enforce bool `json:"enforce,omitempty"`
}

// Cleanup is the conversations that are past the limits of session.maintenance.
type Cleanup struct {
	Deleted       bool      `json:"deleted"` // or else they were only listed
	Conversations []Overdue `json:"conversations"`
}

// Overdue is a conversation and the setting that it is past.
type Overdue struct {
	store.IdleConversation
	Limit string `json:"limit"`
}

// CleanUp applies session.maintenance. After an error the result has what was deleted before it.
func (a *App) CleanUp(ctx context.Context, request CleanupRequest) (Cleanup, error) {
	cfg := a.Config()
	limits, now := cfg.Session.Maintenance, time.Now()
	result := Cleanup{Deleted: !request.DryRun && (request.Enforce || limits.Mode == "enforce"), Conversations: []Overdue{}}
	sessions, err := a.overdueSessions(ctx, cfg, now)
	if err != nil {
		return result, err
	}
	resets, err := a.overdueResets(ctx, limits, now)
	if err != nil {
		return result, err
	}
	for _, o := range slices.Concat(resets, sessions) {
		if result.Deleted {
			if err := a.discard(ctx, o.IdleConversation); errors.Is(err, store.ErrUsedSince) {
				continue
			} else if err != nil {
				return result, err
			}
		}
		result.Conversations = append(result.Conversations, o)
	}
	return result, nil
}

func (a *App) discard(ctx context.Context, d store.IdleConversation) error {
	if err := a.store.Discard(ctx, d); err != nil {
		return err
	}
	if !d.Reset {
		a.processes.EndSession(d.Key)
	}
	_ = a.builtin.Memory.Forget(ctx, d.Key) // the next search does it if this fails, and indexes again what is left
	return nil
}

// overdueSessions spares each agent's main session.
func (a *App) overdueSessions(ctx context.Context, cfg *config.Config, now time.Time) (overdue []Overdue, err error) {
	limits := cfg.Session.Maintenance
	maxAge := limits.PruneAfter.Value()
	if maxAge == 0 && limits.MaxEntries == 0 {
		return nil, nil
	}
	_, total, err := a.store.Sessions(ctx, store.SessionFilter{Limit: 1})
	if err != nil {
		return nil, err
	}
	idle, err := a.store.IdleSessions(ctx)
	for _, d := range idle {
		switch age := now.Sub(d.Since); {
		case strings.EqualFold(work.NameOf(d.Key), cfg.Session.MainKey), age < limits.PreserveRecent.Value():
		case maxAge > 0 && age > maxAge:
			overdue = append(overdue, Overdue{d, "pruneAfter"})
		case limits.MaxEntries > 0 && total-len(overdue) > limits.MaxEntries:
			overdue = append(overdue, Overdue{d, "maxEntries"})
		}
	}
	return overdue, err
}

// overdueResets are all that the limit on size may take. Otherwise a database that is large for
// some other reason would cost every conversation, and stay large.
func (a *App) overdueResets(ctx context.Context, limits config.Maintenance, now time.Time) (overdue []Overdue, err error) {
	used, err := a.store.UsedBytes(ctx)
	var excess int64
	if most := limits.MaxDiskBytes.Value(); most > 0 && used > most {
		excess = used - min(cmp.Or(limits.HighWaterBytes.Value(), most/5*4), most)
	}
	maxAge := limits.ResetArchiveRetention.Value()
	if err != nil || maxAge == 0 && excess == 0 {
		return nil, err
	}
	resets, err := a.store.ResetConversations(ctx)
	for _, d := range resets {
		switch age := now.Sub(d.Since); {
		case age < limits.PreserveRecent.Value():
		case maxAge > 0 && age > maxAge:
			overdue, excess = append(overdue, Overdue{d, "resetArchiveRetention"}), excess-d.Bytes
		case excess > 0:
			overdue, excess = append(overdue, Overdue{d, "maxDiskBytes"}), excess-d.Bytes
		}
	}
	return overdue, err
}

// DeleteTemporary deletes a session that was made for one run of a job or a heartbeat. Unlike a
// deletion that a person asks for, it leaves that run's messages in the outbox.
func (a *App) DeleteTemporary(ctx context.Context, key string) error {
	_, err := a.change(context.WithoutCancel(ctx), key, a.store.DeleteTemporary) // or the next heartbeat would find it
	if err == nil {
		_ = a.builtin.Memory.Forget(ctx, key) // if this fails, the next search does it
	}
	return err
}
