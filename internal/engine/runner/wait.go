package runner

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"chela/internal/core/event"
	"chela/internal/core/work"
	"chela/internal/store"
)

// WaitResult is an input's outcome, or the reason why there will not be one soon.
type WaitResult struct {
	Outcome work.Outcome
	Err     error
}

// Wait returns an input's outcome, or store.ErrNotFound for an id that was never accepted. Giving
// up the wait does nothing to the run.
func (r *Runner) Wait(ctx context.Context, inputID string) (work.Outcome, error) {
	waiter, stop := r.Listen(inputID)
	defer stop()
	select {
	case h := <-waiter:
		return h.Outcome, h.Err
	case <-ctx.Done():
		if len(waiter) == 0 {
			return work.Outcome{}, ctx.Err()
		}
		h := <-waiter
		return h.Outcome, h.Err
	}
}

// Listen is Wait for a caller that waits for other things too. The channel gets one value.
func (r *Runner) Listen(inputID string) (_ <-chan WaitResult, stop func()) {
	waiter := make(chan WaitResult, 1)
	r.mu.Lock()
	if r.waiters[inputID] == nil {
		r.waiters[inputID] = map[chan WaitResult]bool{}
	}
	r.waiters[inputID][waiter] = true
	drained := r.drained
	r.mu.Unlock()
	stop = func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if delete(r.waiters[inputID], waiter); len(r.waiters[inputID]) == 0 {
			delete(r.waiters, inputID)
		}
	}

	known := make(chan WaitResult, 1)
	switch outcome, err := r.Store.Outcome(r.afterCommit(), inputID); {
	case err != nil:
		known <- WaitResult{Err: err}
	case outcome != nil:
		known <- WaitResult{Outcome: *outcome}
	case drained:
		known <- WaitResult{Err: deferred(errShutdown)}
	default:
		return waiter, stop
	}
	return known, stop
}

// notifyWaiters sends a result to everyone who waits for an input. The caller holds r.mu.
func (r *Runner) notifyWaiters(inputID string, h WaitResult) {
	for waiter := range r.waiters[inputID] {
		waiter <- h
	}
	delete(r.waiters, inputID)
}

// announce publishes committed outcomes. If one of them ends the run that is active in this process, that run is
// cancelled. The caller holds l.admission.
func (r *Runner) announce(l *lane, endings ...store.Ended) {
	defer func() {
		for _, ended := range endings {
			r.announceSubagents(l, ended.Subagents)
		}
		if len(endings) > 0 {
			r.Changed.Notify()
		}
	}()
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, ended := range endings {
		outcome := ended.Outcome
		if a := l.active; a != nil && a.ID == outcome.RunID {
			a.cancelStale(stopped(outcome.Error))
		}
		for _, id := range ended.Inputs {
			delete(l.unannounced, id)
			r.publish(event.Event{Kind: event.End, RunID: outcome.RunID, SessionKey: outcome.SessionKey, InputID: id, Outcome: &outcome})
			r.notifyWaiters(id, WaitResult{Outcome: outcome})
		}
	}
}

// catchUp announces the outcomes that another process committed for inputs that this process accepted.
func (r *Runner) catchUp(l *lane) {
	l.admission.Lock()
	defer l.admission.Unlock()
	r.mu.Lock()
	pending := slices.Collect(maps.Keys(l.unannounced))
	r.mu.Unlock()
	for _, id := range pending {
		if outcome, err := r.Store.Outcome(r.afterCommit(), id); err == nil && outcome != nil {
			r.announce(l, store.Ended{Inputs: []string{id}, Outcome: *outcome})
		}
	}
}

// stall tells those who wait on a session that the store cannot be written for now.
func (r *Runner) stall(l *lane, cause error) {
	err := deferred(cause)
	r.mu.Lock()
	defer r.mu.Unlock()
	remind := time.Since(l.stalledAt) > time.Minute
	if remind {
		l.stalledAt = time.Now()
	}
	for id := range l.unannounced {
		if remind {
			r.publish(event.Event{Kind: event.Notice, RunID: id, SessionKey: l.key, Text: err.Error()})
		}
		r.notifyWaiters(id, WaitResult{Err: err})
	}
}

func deferred(cause error) error { return fmt.Errorf("%w; %w", cause, ErrDeferred) }
