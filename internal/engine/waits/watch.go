package waits

import "chela/internal/base/notify"

// startWatching has one goroutine see this process's parked runs to the end of their waits. It needs s.mu.
func (s *Service) startWatching() {
	if s.watching || s.life.Err() != nil {
		return
	}
	s.watching = true
	changed := s.runner.Changed.Next()
	s.watcher.Go(func() {
		for notify.Await(s.life, changed) {
			if changed = s.runner.Changed.Next(); !s.review() {
				return
			}
		}
	})
}

// review ends the waits whose time or answer has come, and reports whether any is left. What the
// store fails to do is tried again the next time.
func (s *Service) review() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.reviewApprovals(s.life)
	s.reviewWaits(s.life)
	s.watching = len(s.known)+len(s.followed)+len(s.waits) > 0
	return s.watching
}
