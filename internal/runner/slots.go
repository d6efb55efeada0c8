package runner

import (
	"context"
	"slices"
	"sync"
)

// slots is a first-come, first-served semaphore whose size follows the config. A session queues
// again after each run, so a busy one cannot keep a slot from the others.
type slots struct {
	size func() int

	mu      sync.Mutex
	used    int
	waiting []chan struct{}
}

// acquire reports whether it got a slot before ctx ended.
func (s *slots) acquire(ctx context.Context) bool {
	turn := make(chan struct{})
	s.update(func() { s.waiting = append(s.waiting, turn) })
	select {
	case <-turn:
		return true
	case <-ctx.Done():
		s.update(func() {
			if i := slices.Index(s.waiting, turn); i >= 0 {
				s.waiting = slices.Delete(s.waiting, i, i+1)
			} else {
				s.used-- // it was granted meanwhile
			}
		})
		return false
	}
}

func (s *slots) release() { s.update(func() { s.used-- }) }

// update makes a change, and then hands out the slots that are free.
func (s *slots) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	for len(s.waiting) > 0 && s.used < max(s.size(), 1) {
		s.used++
		close(s.waiting[0])
		s.waiting = s.waiting[1:]
	}
}

// Reconfigured hands out the slots that a new configuration has added.
func (r *Runner) Reconfigured() {
	for _, s := range r.slots {
		s.update(func() {})
	}
}
