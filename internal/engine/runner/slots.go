package runner

import (
	"context"
	"slices"
	"sync"
)

// slots is a first-come, first-served semaphore whose size follows the config. A session queues
// again after each run, so a busy one cannot keep a slot from the others.
//
// Guests never keep the owner waiting: they leave the last free slot alone, and where there is only
// one slot, the owner's run starts beside theirs.
type slots struct {
	size func() int

	mu             sync.Mutex
	owners, guests int // slots in use
	waiting        []*slotRequest
}

type slotRequest struct {
	owner   bool
	granted chan struct{}
}

// acquire reports whether it got a slot before ctx ended.
func (s *slots) acquire(ctx context.Context, owner bool) bool {
	request := &slotRequest{owner: owner, granted: make(chan struct{})}
	s.update(func() { s.waiting = append(s.waiting, request) })
	select {
	case <-request.granted:
		return true
	case <-ctx.Done():
		s.update(func() {
			if i := slices.Index(s.waiting, request); i >= 0 {
				s.waiting = slices.Delete(s.waiting, i, i+1)
			} else {
				s.count(owner, -1) // it was granted meanwhile
			}
		})
		return false
	}
}

func (s *slots) release(owner bool) { s.update(func() { s.count(owner, -1) }) }

func (s *slots) count(owner bool, change int) {
	if owner {
		s.owners += change
	} else {
		s.guests += change
	}
}

// update makes a change, and then hands out the slots that are free.
func (s *slots) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if change(); len(s.waiting) == 0 {
		return
	}
	size := s.size()
	s.waiting = slices.DeleteFunc(s.waiting, func(request *slotRequest) bool {
		used := s.owners + s.guests
		free := used < max(size-1, 1)
		if request.owner {
			free = used < size || s.owners == 0
		}
		if free {
			s.count(request.owner, 1)
			close(request.granted)
		}
		return free
	})
}

// Reconfigured hands out the slots that a new configuration has added.
func (r *Runner) Reconfigured() {
	for _, s := range r.slots {
		s.update(func() {})
	}
}
