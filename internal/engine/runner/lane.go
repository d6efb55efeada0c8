package runner

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"chela/internal/base/clock"
	"chela/internal/core/work"
	"chela/internal/store"
)

const (
	storeRetry = time.Second
	// Even if its sender keeps writing, a waiting input starts within this many debounce times.
	maxDebounces = 10
)

// lane is a session that has work, or a caller, in this process. An idle session has none.
type lane struct {
	key  string
	upTo atomic.Int64 // the last input that this process is responsible for

	// admission is held to accept an input, claim a run, stop, change the session or announce an end. So an input is
	// always recorded in unannounced before its end is announced, and the end is announced once.
	admission sync.Mutex
	active    *activeRun

	// Guarded by Runner.mu.
	users       int
	lock        *store.SessionLock // nil unless this process holds it
	serving     bool
	woken       bool            // wake has been called since serve last looked at the queue
	unannounced map[string]bool // the inputs accepted here whose end has not been announced
	stalledAt   time.Time
	cancelWait  func() // ends the wait for the debounce or for a slot, because the work may be gone
}

func (r *Runner) acquireLane(key string) *lane {
	r.mu.Lock()
	defer r.mu.Unlock()
	l := r.lanes[key]
	if l == nil {
		l = &lane{key: key, unannounced: map[string]bool{}, cancelWait: func() {}}
		r.lanes[key] = l
	}
	l.users++
	return l
}

func (r *Runner) releaseLane(l *lane) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if l.users--; l.users == 0 {
		delete(r.lanes, l.key)
		l.unlock()
	}
}

// wake has the lane look at its queue, up to the input that arrived as seq.
func (r *Runner) wake(l *lane, seq int64, inputID string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	l.upTo.Store(max(l.upTo.Load(), seq))
	if inputID != "" {
		l.unannounced[inputID] = true
	}
	l.woken = true
	if !l.serving && !r.Draining() {
		l.serving = true
		l.users++
		r.serving.Go(func() { r.serve(l) })
	}
}

// serve runs a session's work until there is none.
func (r *Runner) serve(l *lane) {
	defer r.releaseLane(l)
	for !r.Draining() {
		switch err := r.step(l); {
		case errors.Is(err, store.ErrNotFound):
			if r.catchUp(l); r.stopServing(l) {
				return
			}
		case errors.Is(err, store.ErrLockLost):
			r.mu.Lock()
			l.unlock()
			r.mu.Unlock()
		case err != nil && !r.Draining():
			r.stall(l, err)
			clock.Sleep(r.admitting, storeRetry)
		}
	}
}

func (r *Runner) stopServing(l *lane) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	l.serving = l.woken
	return !l.serving
}

// step takes the session's next work through its waits: the session's lock, the debounce, a slot.
func (r *Runner) step(l *lane) error {
	if err := r.lock(r.admitting, l, func() {}); err != nil {
		return err
	}
	waiting, cancelWait := context.WithCancel(r.admitting)
	defer cancelWait()
	r.mu.Lock()
	l.woken, l.cancelWait = false, cancelWait
	r.mu.Unlock()
	next, err := r.Store.Peek(r.admitting, l.key, l.upTo.Load())
	if err != nil {
		return err
	}
	if quiet := r.debounce(next); quiet > 0 {
		clock.Sleep(waiting, quiet)
		return nil
	}
	slots, owner := r.slots[next.Input.Lane], next.Input.From.Owner
	if !slots.acquire(waiting, owner) {
		return nil
	}
	defer slots.release(owner)
	return r.runNext(l)
}

// debounce returns how much longer the queued inputs should wait for further messages that can share their turn.
func (r *Runner) debounce(next store.NextWork) time.Duration {
	queue := r.Snapshot().Config.Messages.Queue
	ms, ok := queue.DebounceMsByChannel[next.Input.From.Channel]
	if !ok {
		ms = queue.DebounceMs
	}
	if !next.Waited || next.Input.Mode == work.Followup || next.Input.Mode == work.Interrupt {
		ms = 0
	}
	quiet := time.Duration(max(ms, next.Input.GatherMs)) * time.Millisecond
	if quiet == 0 || time.Until(next.Newest) > 0 { // the newest input is in the future if the clock was set back
		return 0
	}
	return min(time.Until(next.Newest.Add(quiet)), time.Until(next.Oldest.Add(maxDebounces*quiet)))
}
