// Package schedule runs the jobs that are due and the heartbeats, and removes what both leave behind.
package schedule

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"chela/internal/app"
	"chela/internal/base/clock"
	"chela/internal/base/notify"
	"chela/internal/chat/access"
	"chela/internal/config"
	"chela/internal/core/transcript"
	"chela/internal/store"
	"chela/internal/tools/cron"
)

const (
	// maxSleep is the longest that the scheduler sleeps. A timer stops while a machine is suspended, and misses changes
	// of the clock and what other processes write.
	maxSleep = 5 * time.Second
	// maxRunning bounds the jobs that have been handed to the runner. The rest wait in the store.
	maxRunning   = 64
	cleanUpEvery = 10 * time.Minute
	pruneAfter   = 30 * 24 * time.Hour
)

// Store is the part of the database that the scheduler uses.
type Store interface {
	access.Store

	NextJobAt(ctx context.Context) (int64, error)
	ActiveJobs(ctx context.Context, limit int) ([]string, error)
	JobsPlannedAfter(ctx context.Context, t time.Time) ([]string, error)
	RunRecord(ctx context.Context, id string) (store.RunRecord, error)
	EntriesOfRun(ctx context.Context, r store.RunRecord) ([]transcript.Entry, error)
	Session(ctx context.Context, key string) (store.Session, error)
	VisibleEntries(ctx context.Context, session store.Session, view transcript.View) ([]transcript.Entry, error)

	Heartbeat(ctx context.Context, agent string, into any) error
	SaveHeartbeat(ctx context.Context, agent string, body any, t store.Notifications) error
	PendingNoteKinds(ctx context.Context, sessionKey string) ([]string, error)
	PassJobEvents(ctx context.Context, from, to string) error

	OldTemporarySessions(ctx context.Context, cutoff time.Time) ([]string, error)
	PruneSchedules(ctx context.Context, cutoff time.Time) error
}

type scheduler struct {
	app app.Services
	db  Store
	log *slog.Logger

	workers sync.WaitGroup
	freed   chan struct{}
	mu      sync.Mutex
	busy    map[string]bool

	lastHeartbeat map[string]time.Time // by agent, when its last heartbeat was due; only Run's goroutine uses it
}

// Run works until ctx ends. Only a gateway calls it, so a store has one scheduler.
func Run(ctx context.Context, a app.Services, db Store, log *slog.Logger) {
	s := &scheduler{app: a, db: db, log: log, freed: make(chan struct{}, 1), busy: map[string]bool{}, lastHeartbeat: map[string]time.Time{}}
	defer s.workers.Wait()
	var planned *config.Config // the config whose time zone the jobs have been planned for
	for cleanedAt := (time.Time{}); ctx.Err() == nil; {
		reconfigured, pause := a.Reconfigured(), maxSleep
		if !a.Turns.Draining() {
			if cfg := a.Config(); cfg != planned {
				if err := a.Jobs.ApplyZoneChange(ctx); err != nil {
					log.Error("the scheduled jobs could not be moved to the user's time zone; this will be tried again", "error", err)
				} else {
					planned = cfg
				}
			}
			if time.Since(cleanedAt) > cleanUpEvery {
				cleanedAt = time.Now()
				s.start(ctx, "tidy", s.cleanUp)
			}
			pause = min(pause, s.startJobs(ctx), s.startHeartbeats(ctx))
		}
		select {
		case <-time.After(pause):
		case <-a.Jobs.Changed:
		case <-s.freed:
		case <-reconfigured:
		case <-ctx.Done():
		}
	}
}

// start runs do in the background, unless the same work is under way already.
func (s *scheduler) start(ctx context.Context, name string, do func(context.Context) error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.busy[name] {
		return
	}
	s.busy[name] = true
	s.workers.Go(func() {
		if err := do(ctx); err != nil && ctx.Err() == nil {
			if !s.app.Turns.Draining() {
				s.log.Error("scheduled work is held up, and will be tried again", "what", name, "error", err)
			}
			clock.Sleep(ctx, maxSleep)
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.busy, name)
		notify.Wake(s.freed)
	})
}

// startJobs returns how long it is until a job is next due.
func (s *scheduler) startJobs(ctx context.Context) time.Duration {
	if !s.app.Config().Cron.Enabled {
		return maxSleep
	}
	// The next due time is read before the due jobs, so a job that falls due between the two reads is not missed.
	next, nextErr := s.db.NextJobAt(ctx)
	wait := time.Until(time.UnixMilli(next))
	ids, err := s.db.ActiveJobs(ctx, maxRunning)
	if err = errors.Join(err, nextErr); err != nil {
		s.log.Error("the scheduled jobs cannot be read", "error", err)
	}
	for _, id := range ids[:min(len(ids), maxRunning)] {
		s.start(ctx, "job "+id, func(ctx context.Context) error { return s.runJob(ctx, id) })
	}
	if wait <= 0 {
		return maxSleep // a job that begins or ends cuts this short
	}
	return wait
}

func (s *scheduler) cleanUp(ctx context.Context) error {
	misplanned, err := s.db.JobsPlannedAfter(ctx, time.Now().Add(cron.ClockResetThreshold))
	for _, id := range misplanned {
		err = errors.Join(err, store.IgnoreNotFound(s.app.Jobs.Reschedule(ctx, id)))
	}
	if keep := s.app.Config().Cron.SessionRetention.Value(); keep > 0 {
		keys, listErr := s.db.OldTemporarySessions(ctx, time.Now().Add(-keep))
		for i := 0; i < len(keys) && ctx.Err() == nil; i++ {
			err = errors.Join(err, s.deleteSession(ctx, keys[i]))
		}
		err = errors.Join(err, listErr)
	}
	return errors.Join(err, s.db.PruneSchedules(ctx, time.Now().Add(-pruneAfter)))
}

func (s *scheduler) deleteSession(ctx context.Context, sessionKey string) error {
	return store.IgnoreNotFound(s.app.Sessions.DeleteTemporary(ctx, sessionKey))
}
