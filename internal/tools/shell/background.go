package shell

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"chela/internal/base/texts"
	"chela/internal/store"
	"chela/internal/tools/toolkit"
	"chela/internal/tools/toolpool"
)

const (
	lastOutputBytes = 4000 // how much output is recorded, and shown when a command's end wakes its session
	commandBytes    = 500
	recordRetry     = time.Second
)

// Records keeps track of the commands that outlive the call that started them.
type Records interface {
	// Add records a command of a run, and returns what the model should know of how it will learn of the end.
	Add(ctx context.Context, run toolpool.Scope, c store.BackgroundCommand) (advice string, err error)
	Exited(ctx context.Context, c store.BackgroundCommand, wake bool) error
	Seen(ctx context.Context, id string) error
	OfSession(ctx context.Context, key string) ([]store.BackgroundCommand, error)
}

// moveToBackground frees a command of its call and its run, and returns advice for the model. moved says that the model had
// meant to wait for it.
func (s *runTools) moveToBackground(ctx context.Context, j *job, moved bool) (advice string) {
	if !j.spec.timeoutChosen {
		j.limit.Stop()
	}
	if s.Records == nil {
		return ""
	}
	// The record has to say that it runs, even if it has ended just now.
	c := j.record()
	if c.State, c.Moved = store.CommandRunning, moved; !isClosed(j.exited) {
		c.Pending = store.PendingEnd
	}
	advice, err := s.Records.Add(context.WithoutCancel(ctx), s.guard.Run, c)
	if errors.Is(err, store.ErrStale) {
		j.stop("was interrupted and killed")
	}
	if err != nil {
		return "it could not be recorded (" + err.Error() + "), so nothing will tell you when it ends"
	}
	undo := toolkit.UndoOf(ctx)
	s.mu.Lock()
	defer s.mu.Unlock()
	if j.recorded = true; !s.closed {
		s.watchers.Go(func() {
			if <-j.exited; moved { // before the end is recorded, since that starts the next turn
				undo.CommandEnded(j.cause != "")
			}
			s.watch(j)
		})
	}
	return advice
}

// watch records when a command's shell ends, and when the last of its processes does.
func (s *Supervisor) watch(j *job) {
	<-j.exited
	if j.leftovers {
		s.recordExit(j)
		<-j.gone
	}
	s.recordExit(j)
}

// recordExit tries until the store takes the record, since otherwise the command would seem to run for ever. A command that
// chela's exit has ended is left as it is, for the next process to tell of.
func (s *Supervisor) recordExit(j *job) {
	wake := j.cause == "" || j.cause == j.timeoutReason()
	for j.cause != exitReason && s.Records.Exited(context.Background(), j.record(), wake) != nil {
		select {
		case <-s.closing:
			return
		case <-time.After(recordRetry):
		}
	}
}

// record describes the command as it is now.
func (j *job) record() store.BackgroundCommand {
	gone := isClosed(j.gone)
	status, d := j.status()
	c := store.BackgroundCommand{
		ID: j.id, SessionKey: j.spec.place.SessionKey, Command: texts.Line(j.spec.secrets.Mask(j.spec.script), commandBytes), PID: j.pid,
		State: store.CommandRunning, Status: strings.TrimPrefix(status, "the command "), ExitCode: d.ExitCode,
		Output: j.output.last(lastOutputBytes), StartedAt: j.started,
	}
	if gone || d.Status != store.CommandRunning && !j.leftovers {
		c.State, c.EndedAt = d.Status, time.Now()
	}
	return c
}

func (s *Supervisor) isRecorded(j *job) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return j.recorded
}

// markSeen records that the model has been shown a command's end. If that fails, the model is only told twice.
func (s *Supervisor) markSeen(ctx context.Context, id string) {
	if s.Records != nil && ctx.Err() == nil { // the model will not read the result of a call that was cut off
		_ = s.Records.Seen(ctx, id)
	}
}

// Recorded returns the ids of the recorded commands that are still running.
func (s *Supervisor) Recorded() (ids []string) {
	for _, j := range s.find(func(j *job) bool { return j.recorded && !isClosed(j.gone) }) {
		ids = append(ids, j.id)
	}
	return ids
}

// Reconcile makes the commands with these ids agree with their records. A command that is not among the running ones
// is ended, and one that was handed to another session moves there. Reconcile returns once those that it ends are gone.
func (s *Supervisor) Reconcile(ids []string, records []store.BackgroundCommand) {
	s.remove("was killed", func(j *job) bool {
		i := slices.IndexFunc(records, func(c store.BackgroundCommand) bool { return c.ID == j.id && c.Running() })
		if i >= 0 {
			j.session = records[i].SessionKey
		}
		return i < 0 && slices.Contains(ids, j.id) && !isClosed(j.gone)
	})
}

// LastOutput returns the end of what a command has printed, if this process has it. It stays unread for the model.
func (s *Supervisor) LastOutput(id string) (string, bool) {
	for _, j := range s.find(func(j *job) bool { return j.id == id }) {
		return j.output.last(lastOutputBytes), true
	}
	return "", false
}
