package gateway

import (
	"time"

	"chela/internal/api"
	"chela/internal/base/clock"
)

// pruneDaily deletes old run records and expired conversations once a day. Its first pass waits a minute, so that it
// does not compete with recovered runs.
func (s *Server) pruneDaily() {
	for wait := time.Minute; clock.Sleep(s.ctx, wait); wait = 24 * time.Hour {
		if err := s.app.Maintenance.Prune(s.ctx); err != nil {
			s.log.Warn("old run records could not be pruned", "error", err)
		}
		cleanup, err := s.app.Maintenance.CleanUp(s.ctx, api.CleanupRequest{})
		if n := len(cleanup.Conversations); n > 0 && cleanup.Deleted {
			s.log.Info("deleted the conversations that were past session.maintenance", "count", n)
		} else if n > 0 {
			s.log.Warn("conversations are past session.maintenance, whose mode is warn; `chela sessions cleanup` lists them", "count", n)
		}
		if err != nil && s.ctx.Err() == nil {
			s.log.Warn("session.maintenance could not be applied", "error", err)
		}
	}
}
