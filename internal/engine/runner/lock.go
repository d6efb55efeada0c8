package runner

import (
	"context"
	"time"

	"chela/internal/base/clock"
	"chela/internal/store"
)

const (
	lockPoll = 20 * time.Millisecond
	// suspendedAfter is how long a terminal's pulse must stand still before its session is taken over.
	suspendedAfter = 12 * store.PulseEvery
)

// tryLock reports whether this process holds the session's lock, and takes it if it is free.
func (r *Runner) tryLock(ctx context.Context, l *lane) (bool, error) {
	r.mu.Lock()
	held := l.lock != nil
	r.mu.Unlock()
	if held {
		return true, nil
	}
	lock, err := r.Store.SessionLock(ctx, l.key)
	if err != nil {
		return false, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if l.lock != nil {
		return true, nil
	}
	if held, err = lock.Try(); held {
		if l.lock = lock; r.Terminal {
			lock.KeepPulse()
		}
	}
	return held, err
}

// unlock releases the session's lock. The caller holds r.mu.
func (l *lane) unlock() {
	if l.lock != nil {
		l.lock.Release()
		l.lock = nil
	}
}

// lock waits for the session's lock, and takes it from a terminal that has been suspended.
func (r *Runner) lock(ctx context.Context, l *lane, onWait func()) error {
	var holder holderWatch
	for first := true; ; first = false {
		if ok, err := r.tryLock(ctx, l); ok || err != nil {
			return err
		}
		if first {
			onWait()
		}
		if err := holder.poll(ctx, r.Store, l.key); err != nil {
			return err
		}
		if !clock.Sleep(ctx, lockPoll) {
			return ctx.Err()
		}
	}
}

// lockIfSuspended takes the session's lock unless its holder shows that it is running.
func (r *Runner) lockIfSuspended(ctx context.Context, l *lane) (bool, error) {
	var holder holderWatch
	for {
		if ok, err := r.tryLock(ctx, l); ok || err != nil {
			return ok, err
		}
		if err := holder.poll(ctx, r.Store, l.key); err != nil || holder.running {
			return false, err
		}
		if !clock.Sleep(ctx, lockPoll) {
			return false, ctx.Err()
		}
	}
}

// holderWatch follows the pulse of the process that holds a session's lock. It counts its polls instead of measuring
// time, because a machine that sleeps stops the watcher and the holder alike.
type holderWatch struct {
	last    store.Pulse
	polls   int  // since the pulse last changed
	running bool // the holder has been seen to run, or is a gateway
}

// poll revokes the lock once the holder's pulse has not changed for long enough.
func (w *holderWatch) poll(ctx context.Context, db Store, key string) error {
	lock, err := db.SessionLock(ctx, key)
	if err != nil {
		return err
	}
	pulse := lock.Pulse()
	if pulse == (store.Pulse{}) || w.polls > 0 && pulse != w.last {
		w.polls, w.running = 0, true
	}
	if w.last, w.polls = pulse, w.polls+1; time.Duration(w.polls)*lockPoll < suspendedAfter {
		return nil
	}
	w.polls = 0
	return lock.Revoke(ctx)
}

// Hold waits until no other process is running a session, and keeps other processes out until release is called. A
// terminal holds its session before it submits, so that its own process is the one to run the message.
func (r *Runner) Hold(ctx context.Context, key string, onWait func()) (release func(), err error) {
	l := r.acquireLane(key)
	if err := r.lock(ctx, l, onWait); err != nil {
		r.releaseLane(l)
		return nil, err
	}
	return func() { r.releaseLane(l) }, nil
}
