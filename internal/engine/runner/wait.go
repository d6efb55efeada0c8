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
type Heard struct {
	Outcome work.Outcome
	Err     error
}

// Wait returns an input's outcome, or store.ErrNotFound for an id that was never accepted. Giving
// up the wait does nothing to the run.
func (r *Runner) Wait(ctx context.Context, inputID string) (work.Outcome, error) {
	ear, stop := r.Listen(inputID)
	defer stop()
	select {
	case h := <-ear:
		return h.Outcome, h.Err
	case <-ctx.Done():
		if len(ear) == 0 {
			return work.Outcome{}, ctx.Err()
		}
		h := <-ear
		return h.Outcome, h.Err
	}
}

// Listen is Wait for a caller that waits for other things too. The channel gets one value.
func (r *Runner) Listen(inputID string) (_ <-chan Heard, stop func()) {
	ear := make(chan Heard, 1)
	r.mu.Lock()
	if r.waiters[inputID] == nil {
		r.waiters[inputID] = map[chan Heard]bool{}
	}
	r.waiters[inputID][ear] = true
	drained := r.drained
	r.mu.Unlock()
	stop = func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if delete(r.waiters[inputID], ear); len(r.waiters[inputID]) == 0 {
			delete(r.waiters, inputID)
		}
	}

	known := make(chan Heard, 1)
	switch outcome, err := r.Store.Outcome(r.followUp(), inputID); {
	case err != nil:
		known <- Heard{Err: err}
	case outcome != nil:
		known <- Heard{Outcome: *outcome}
	case drained:
		known <- Heard{Err: deferred(errShutdown)}
	default:
		return ear, stop
	}
	return known, stop
}

// notifyWaiters sends a result to everyone who waits for an input. The caller holds r.mu.
func (r *Runner) tell(inputID string, h Heard) {
	for ear := range r.waiters[inputID] {
		ear <- h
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
			a.cutOff(stopped(outcome.Error))
		}
		for _, id := range ended.Inputs {
			delete(l.owed, id)
			r.publish(event.Event{Kind: event.End, RunID: outcome.RunID, SessionKey: outcome.SessionKey, InputID: id, Outcome: &outcome})
			r.tell(id, Heard{Outcome: outcome})
		}
	}
}

// catchUp announces the outcomes that another process committed for inputs that this process accepted.
func (r *Runner) catchUp(l *lane) {
	l.admission.Lock()
	defer l.admission.Unlock()
	r.mu.Lock()
	owed := slices.Collect(maps.Keys(l.owed))
	r.mu.Unlock()
	for _, id := range owed {
		if outcome, err := r.Store.Outcome(r.followUp(), id); err == nil && outcome != nil {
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
	for id := range l.owed {
		if remind {
			r.publish(event.Event{Kind: event.Notice, RunID: id, SessionKey: l.key, Text: err.Error()})
		}
		r.tell(id, Heard{Err: err})
	}
}

func deferred(cause error) error { return fmt.Errorf("%w; %w", cause, ErrDeferred) }
