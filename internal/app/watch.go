package app

import (
	"context"
	"sync"
	"time"
)

// slowPoll is how often the store is looked at while something is awaited. This process hears of its
// own changes at once. The poll is for those of other processes, and for a machine that has slept,
// since timers do not count that time.
const slowPoll = time.Second

// changes wakes those who wait for a run of this process to end, park or be answered.
type changes struct {
	mu      sync.Mutex
	pending chan struct{} // nil while nobody waits
}

// next returns a channel that closes at the next change. Take it before looking at the store.
func (c *changes) next() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pending == nil {
		c.pending = make(chan struct{})
	}
	return c.pending
}

func (c *changes) notify() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pending != nil {
		close(c.pending)
		c.pending = nil
	}
}

// awaitChange waits until changed closes or it is time for the slow poll. It reports false if ctx ends first.
func awaitChange(ctx context.Context, changed <-chan struct{}) bool {
	select {
	case <-changed:
	case <-time.After(slowPoll):
	case <-ctx.Done():
		return false
	}
	return true
}

// startWatching has one goroutine see this process's parked runs to the end of their waits. It needs the desk's lock.
func (a *App) startWatching() {
	d := a.desk
	if d.watching || d.life.Err() != nil {
		return
	}
	d.watching = true
	changed := a.changes.next()
	d.watcher.Go(func() {
		for awaitChange(d.life, changed) {
			if changed = a.changes.next(); !a.review() {
				return
			}
		}
	})
}

// review ends the waits whose time or answer has come, and reports whether any is left. What the
// store fails to do is tried again the next time.
func (a *App) review() bool {
	d := a.desk
	d.mu.Lock()
	defer d.mu.Unlock()
	a.reviewApprovals(d.life)
	a.reviewWaits(d.life)
	d.watching = len(d.known)+len(d.followed)+len(d.waits) > 0
	return d.watching
}
