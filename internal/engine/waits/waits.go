// Package waits ends the waits of parked runs: for an approval, a sub-agent or a client's tool.
package waits

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"chela/internal/core/work"
	"chela/internal/store"
	"chela/internal/tools/client"
)

// attend sees a parked run's Wait to its end.
func (s *Service) attend(q store.Question) {
	if _, ok := work.ParseWait(q.Body); !ok {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.waits[q.SessionKey] = q
	s.startWatching()
	s.runner.Changed.Notify() // what it waits for may have come already
}

// reviewWaits needs s.mu.
func (s *Service) reviewWaits(ctx context.Context) {
	for key, q := range s.waits {
		if wait, _ := work.ParseWait(q.Body); !s.keepsWaiting(ctx, q, wait) {
			delete(s.waits, key)
		}
	}
}

// keepsWaiting ends a wait whose time or outcome has come, and reports whether to look again.
func (s *Service) keepsWaiting(ctx context.Context, q store.Question, wait work.Wait) bool {
	outcome, err := s.store.Outcome(ctx, wait.For)
	switch {
	case outcome == nil && !errors.Is(err, store.ErrNotFound) && time.Now().Round(0).Before(wait.Until):
		return true
	case wait.Client != nil:
		err = s.giveUp(ctx, q, work.Outcome{Status: work.Failed, Cause: work.CauseTimeout,
			Error: fmt.Sprintf("the client did not send the results of its tools within %v", client.Patience)})
	default:
		if err = s.store.Decide(ctx, q, json.RawMessage(`{}`), nil); err == nil {
			err = s.runner.Resume(q.SessionKey)
		}
	}
	return ignoreNotFound(err) != nil
}

func (s *Service) giveUp(ctx context.Context, q store.Question, outcome work.Outcome) error {
	_, err := s.runner.Change(ctx, q.SessionKey, func(ctx context.Context, _ string) (store.Changed, error) {
		return s.store.GiveUp(ctx, q, outcome)
	})
	return err
}

// adoptWaits takes over the waits that earlier processes left.
func (s *Service) adoptWaits(ctx context.Context) error {
	questions, err := s.store.Questions(ctx)
	for _, q := range questions {
		s.attend(q)
	}
	return err
}

// behindWait deals with a message that finds its session parked. The owner's takes the place of
// the results that a client owes.
func (s *Service) behindWait(ctx context.Context, in work.Input) {
	parked, err := s.store.Parked(ctx, in.SessionKey)
	switch wait, ok := work.ParseWait(parked.Body); {
	case err != nil || !ok:
	case wait.Client != nil && in.From.Owner && in.Lane == work.Chat:
		_ = s.giveUp(ctx, parked.Question, work.Outcome{Status: work.Aborted, Cause: work.CauseStopped, Error: work.Interrupted}) // else it expires
	case s.runner.Terminal: // the process that parked it may be gone
		s.attend(parked.Question)
	}
}

func ignoreNotFound(err error) error {
	if errors.Is(err, store.ErrNotFound) {
		return nil
	}
	return err
}
