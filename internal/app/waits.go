package app

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"chela/internal/core/work"
	"chela/internal/store"
	"chela/internal/tools/client"
)

// attend sees a parked run's Wait to its end.
func (a *App) attend(q store.Question) {
	if _, ok := work.ParseWait(q.Body); !ok {
		return
	}
	a.desk.mu.Lock()
	defer a.desk.mu.Unlock()
	a.desk.waits[q.SessionKey] = q
	a.startWatching()
	a.changes.notify() // what it waits for may have come already
}

// reviewWaits needs the desk's lock.
func (a *App) reviewWaits(ctx context.Context) {
	for key, q := range a.desk.waits {
		if wait, _ := work.ParseWait(q.Body); !a.keepsWaiting(ctx, q, wait) {
			delete(a.desk.waits, key)
		}
	}
}

// keepsWaiting ends a wait whose time or outcome has come, and reports whether to look again.
func (a *App) keepsWaiting(ctx context.Context, q store.Question, wait work.Wait) bool {
	outcome, err := a.store.Outcome(ctx, wait.For)
	switch {
	case outcome == nil && !errors.Is(err, store.ErrNotFound) && time.Now().Round(0).Before(wait.Until):
		return true
	case wait.Client != nil:
		err = a.giveUp(ctx, q, work.Outcome{Status: work.Failed, Cause: work.CauseTimeout,
			Error: fmt.Sprintf("the client did not send the results of its tools within %v", client.Patience)})
	default:
		if err = a.store.Decide(ctx, q, json.RawMessage(`{}`), nil); err == nil {
			err = a.runner.Resume(q.SessionKey)
		}
	}
	return ignoreNotFound(err) != nil
}

func (a *App) giveUp(ctx context.Context, q store.Question, outcome work.Outcome) error {
	_, err := a.runner.Change(ctx, q.SessionKey, func(ctx context.Context, _ string) (store.Changed, error) {
		return a.store.GiveUp(ctx, q, outcome)
	})
	return err
}

// adoptWaits takes over the waits that earlier processes left.
func (a *App) adoptWaits(ctx context.Context) error {
	questions, err := a.store.Questions(ctx)
	for _, q := range questions {
		a.attend(q)
	}
	return err
}

// behindWait deals with a message that finds its session parked. The owner's takes the place of
// the results that a client owes.
func (a *App) behindWait(ctx context.Context, in work.Input) {
	parked, err := a.store.Parked(ctx, in.SessionKey)
	switch wait, ok := work.ParseWait(parked.Body); {
	case err != nil || !ok:
	case wait.Client != nil && in.From.Owner && in.Lane == work.Chat:
		_ = a.giveUp(ctx, parked.Question, work.Outcome{Status: work.Aborted, Cause: work.CauseStopped, Error: work.Interrupted}) // else it expires
	case a.terminal: // the process that parked it may be gone
		a.attend(parked.Question)
	}
}
