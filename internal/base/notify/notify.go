// Package notify wakes goroutines that wait for something to change.
package notify

import (
	"context"
	"sync"
	"time"
)

// pollInterval is how often a waiter looks again without being woken. A process hears of its own changes
// at once. The poll finds those of other processes, and covers a machine's sleep, which timers do not count.
const pollInterval = time.Second

// Signal wakes every goroutine that waits for it. The zero Signal is ready to use.
type Signal struct {
	mu      sync.Mutex
	pending chan struct{} // nil while nobody waits
}

// Next returns a channel that closes at the next Notify. Call it before reading the state, so that no change is missed.
func (s *Signal) Next() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.pending == nil {
		s.pending = make(chan struct{})
	}
	return s.pending
}

// Notify wakes the current waiters. It does not block.
func (s *Signal) Notify() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.pending != nil {
		close(s.pending)
		s.pending = nil
	}
}

// Await waits until changed closes or it is time to poll. It reports false if ctx ends first.
func Await(ctx context.Context, changed <-chan struct{}) bool {
	select {
	case <-changed:
	case <-time.After(pollInterval):
	case <-ctx.Done():
		return false
	}
	return true
}

// Wake wakes the one reader of a channel that has a buffer of one. It never blocks, and a call that comes while an
// earlier one is still unread adds nothing.
func Wake(ch chan<- struct{}) {
	select {
	case ch <- struct{}{}:
	default:
	}
}
