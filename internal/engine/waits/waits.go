// Package waits ends the waits of parked runs: for an approval, for another session's reply, or for
// the results of a client's tools.
//
// The waits are rows in the store, which any process may resolve. One goroutine watches those that
// this process has parked or taken over.
package waits

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"chela/internal/base/notify"
	"chela/internal/core/approval"
	"chela/internal/core/event"
	"chela/internal/core/tool"
	"chela/internal/core/work"
	"chela/internal/engine/runner"
	"chela/internal/store"
	"chela/internal/tools/client"
)

// Store is the part of the database that the service uses.
type Store interface {
	Waits(ctx context.Context) ([]store.Wait, error)
	Parked(ctx context.Context, key string) (store.Parked, error)
	Resolve(ctx context.Context, w store.Wait, answers map[string]tool.Answer, allow []store.AllowlistRule) error
	GiveUp(ctx context.Context, w store.Wait, outcome work.Outcome) (store.Changed, error)

	Outcome(ctx context.Context, inputID string) (*work.Outcome, error)
	SessionOf(ctx context.Context, inputID string) (string, error)
	UnfinishedInputs(ctx context.Context, key string) ([]work.Input, error)
	Enqueue(ctx context.Context, key, runID string, out work.Outgoing) (int64, error)
}

// Service watches and resolves waits.
type Service struct {
	runner *runner.Runner
	store  Store

	life    context.Context // ends at Close
	stop    context.CancelFunc
	watcher sync.WaitGroup

	mu       sync.Mutex
	watching bool // the watcher is running
	watched  map[watchKey]*watched
	unparked map[string]unparked // by the id of the request
	followed map[string]string   // the session keys of runs whose approval ended in another process, by run id
}

// watchKey identifies a wait. Each request for approval has its own key, because its end has to be
// announced even if the run has asked again since.
type watchKey struct{ runID, approvalID string }

func keyOf(w store.Wait) watchKey {
	if w.Kind == tool.ForApproval {
		return watchKey{approvalID: w.Approval.ID}
	}
	return watchKey{runID: w.RunID}
}

type watched struct {
	request *approval.Request // nil unless the wait is for an approval
	told    map[string]bool   // the queued inputs whose senders have been told why they wait
}

// New returns the service for the runs of r, and has r report each run that it parks.
func New(db Store, r *runner.Runner) *Service {
	s := &Service{runner: r, store: db, watched: map[watchKey]*watched{}, unparked: map[string]unparked{}, followed: map[string]string{}}
	s.life, s.stop = context.WithCancel(context.Background())
	r.OnPark = func(e event.Event) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.watch(store.Wait{Wait: *e.Wait, RunID: e.RunID})
	}
	return s
}

// Recover takes over the waits that earlier processes left.
func (s *Service) Recover(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	all, err := s.store.Waits(ctx)
	for _, w := range all {
		s.watch(w)
	}
	s.runner.Changed.Notify() // some may be over already
	return err
}

// Close stops watching. The waits stay in the store.
func (s *Service) Close() {
	s.mu.Lock()
	s.stop()
	s.mu.Unlock()
	s.watcher.Wait()
}

// watch has the watcher check w until it ends, and starts the watcher if needed. The caller holds s.mu.
func (s *Service) watch(w store.Wait) {
	if key := keyOf(w); s.watched[key] == nil {
		s.watched[key] = &watched{request: w.Approval, told: map[string]bool{}}
	}
	if s.watching || s.life.Err() != nil {
		return
	}
	s.watching = true
	changed := s.runner.Changed.Next()
	s.watcher.Go(func() {
		for notify.Await(s.life, changed) {
			if changed = s.runner.Changed.Next(); !s.checkAll(s.life) {
				return
			}
		}
	})
}

// list returns the waits in the store, and those that no run is parked for. The caller holds s.mu.
func (s *Service) list(ctx context.Context) ([]store.Wait, error) {
	all, err := s.store.Waits(ctx)
	for _, u := range s.unparked {
		all = append(all, u.wait)
	}
	return all, err
}

// checkAll checks every watched wait, and reports whether anything is left to watch. Whatever fails
// is tried again the next time.
func (s *Service) checkAll(ctx context.Context) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	all, err := s.list(ctx)
	if err != nil {
		return true
	}
	open := map[watchKey]store.Wait{}
	for _, w := range all {
		open[keyOf(w)] = w
	}
	for key, entry := range s.watched {
		if w, ok := open[key]; ok {
			_ = s.check(ctx, w)
		} else if r := entry.request; r != nil { // it was answered in another process, or its run was stopped
			s.announce(*r, "", work.Sender{})
			s.followed[r.RunID] = r.SessionKey
		} else {
			delete(s.watched, key)
		}
	}
	for id, key := range s.followed {
		if ended := s.hasEnded(ctx, id); s.runner.Resume(key) == nil && ended {
			delete(s.followed, id)
		}
	}
	s.watching = len(s.watched)+len(s.followed) > 0
	return s.watching
}

// check ends a watched wait if its deadline has passed or what it waits for has happened. The caller holds s.mu.
func (s *Service) check(ctx context.Context, w store.Wait) error {
	switch expired := w.Expired(); {
	case w.Kind == tool.ForApproval && expired:
		return s.decide(ctx, w, "", work.Sender{}, "nobody answered in time")
	case w.Kind == tool.ForApproval && w.SessionKey != "":
		return s.serveQueue(ctx, w)
	case w.Kind == tool.ForInput && (expired || s.hasEnded(ctx, w.InputID)):
		return s.resolve(ctx, w, map[string]tool.Answer{w.CallID: {}})
	case w.Kind == tool.ForClient && expired:
		return s.giveUp(ctx, w, work.Outcome{Status: work.Failed, Cause: work.CauseTimeout,
			Error: fmt.Sprintf("the client did not send the results of its tools within %v", client.ResultTimeout)})
	}
	return nil
}

// hasEnded reports whether an input has an outcome, or has been deleted and so will never get one.
func (s *Service) hasEnded(ctx context.Context, inputID string) bool {
	outcome, err := s.store.Outcome(ctx, inputID)
	return outcome != nil || errors.Is(err, store.ErrNotFound)
}

// resolve commits the answers to a wait, and lets its run go on.
func (s *Service) resolve(ctx context.Context, w store.Wait, answers map[string]tool.Answer) error {
	if err := s.store.Resolve(ctx, w, answers, nil); err != nil {
		return err
	}
	return s.runner.Resume(w.SessionKey)
}

// giveUp ends the run of a wait that will get no answer.
func (s *Service) giveUp(ctx context.Context, w store.Wait, outcome work.Outcome) error {
	_, err := s.runner.Change(ctx, w.SessionKey, func(ctx context.Context, _ string) (store.Changed, error) {
		return s.store.GiveUp(ctx, w, outcome)
	})
	return err
}
