package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"time"

	"chela/internal/base/secret"
	"chela/internal/core/event"
	"chela/internal/core/work"
	"chela/internal/engine/attempt"
	"chela/internal/store"
)

// activeRun is a run in progress in this process.
type activeRun struct {
	*store.Run
	cancel  context.CancelCauseFunc
	done    chan struct{}
	publish func(event.Event)
	secrets *secret.Set

	mu          sync.Mutex
	stale       bool // something else has committed the run's end, so its events are dropped
	compactions int
}

// emit is the run's event.Sink.
func (a *activeRun) emit(e event.Event) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.stale {
		return
	}
	switch e.Kind {
	case event.Notice:
		e.Text = a.secrets.Mask(e.Text)
		a.AddNotice(e.Text)
	case event.Compaction:
		a.compactions = e.Count
	}
	if e.Call != nil {
		shown := *e.Call
		shown.Arguments, e.Call = a.secrets.MaskJSON(shown.Arguments), &shown
	}
	e.RunID, e.SessionKey = a.ID, a.Session.Key
	a.publish(e)
}

// cancelStale stops a run whose end has been committed by somebody else.
func (a *activeRun) cancelStale(why error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.stale = true
	a.cancel(why)
}

// runNext admits the session's next work, runs it, and commits how it ended.
func (r *Runner) runNext(l *lane) error {
	snapshot := r.Snapshot()
	ctx, cancel := context.WithCancelCause(r.working)
	defer cancel(nil)
	run, err := r.claim(l, snapshot, cancel)
	if run == nil {
		return err
	}

	harness, result, err := r.attempt(ctx, snapshot, run)
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	var ended store.Ended
	switch {
	case errors.Is(err, errShutdown):
		err = run.Suspend(r.working)
	case err == nil && result.Waiting != nil:
		if err = run.Park(r.working, result.Waiting.ID, result.Wait); err == nil && !wasStopped(ctx) {
			parked := event.Event{Kind: event.Parked, RunID: run.ID, Call: result.Waiting, Wait: result.Wait}
			if r.OnPark != nil {
				r.OnPark(parked)
			}
			run.emit(parked)
			r.Changed.Notify()
		}
	default:
		ended, err = run.Finish(r.working, result.Reply, r.outcome(run, harness, result, err))
	}
	if errors.Is(err, store.ErrStale) {
		r.catchUp(l)
		err = nil
	}

	l.admission.Lock()
	defer l.admission.Unlock()
	defer close(run.done)
	l.active = nil
	switch {
	case err == nil && len(ended.Inputs) > 0:
		r.announce(l, ended)
	case err == nil && wasStopped(ctx): // the run was stopped while it ran, but it has parked since
		var withdrawn store.Withdrawn
		if withdrawn, err = r.Store.Withdraw(r.afterCommit(), l.key, run.ID, false); err == nil {
			r.announce(l, withdrawn.Ended...)
			r.announceSubagents(l, withdrawn.Subagents)
		}
	}
	return err
}

func wasStopped(ctx context.Context) bool {
	e, ok := errors.AsType[*work.Error](context.Cause(ctx))
	return ok && e.Cause == work.CauseStopped
}

func (r *Runner) claim(l *lane, snapshot attempt.Snapshot, cancel context.CancelCauseFunc) (*activeRun, error) {
	l.admission.Lock()
	defer l.admission.Unlock()
	if r.Draining() {
		return nil, ErrDraining
	}
	r.mu.Lock()
	lock := l.lock
	r.mu.Unlock()
	claimed, refused, err := r.Store.Claim(r.admitting, l.key, store.ClaimOptions{
		Lock:    lock,
		UpTo:    l.upTo.Load,
		Expired: func(s store.Session, in work.Input) bool { return expired(snapshot.Config, s, in, time.Now()) },
		Stalled: func(err error) { r.stall(l, err) },
	})
	r.announce(l, refused...)
	if claimed == nil {
		return nil, err
	}
	run := &activeRun{Run: claimed, cancel: cancel, done: make(chan struct{}), publish: r.publish, secrets: r.Secrets}
	l.active = run

	run.emit(event.Event{Kind: event.Start, Input: &run.Input})
	for _, id := range run.Joined {
		run.emit(event.Event{Kind: event.Joined, InputID: id})
	}
	if run.Crashed {
		run.emit(event.Event{Kind: event.Notice, Text: work.RecoveredNotice})
	}
	if run.RolledOver {
		run.emit(event.Event{Kind: event.Notice, Text: "This is a new conversation: the last one ran out (session.reset)."})
	}
	return run, nil
}

// attempt hands the run to the harness that fits it best, within the run's time limit.
func (r *Runner) attempt(ctx context.Context, snapshot attempt.Snapshot, run *activeRun) (harnessID string, result attempt.Result, err error) {
	defer func() {
		if fault := recover(); fault != nil { // one run's bug must not end the other sessions
			err = fmt.Errorf("chela has a bug, and this run met it: %v%s", fault, panicSite())
		}
	}()
	job, err := run.job(snapshot)
	if err != nil {
		return "", result, err
	}
	if seconds := cmp.Or(run.Input.TimeoutSeconds, job.Agent.TimeoutSeconds); seconds > 0 {
		const century = 100 * 365 * 24 * 3600 // a longer time would overflow
		timer := time.AfterFunc(time.Duration(min(int64(seconds), century))*time.Second-run.ActiveBefore, func() {
			run.cancel(&work.Error{Cause: work.CauseTimeout,
				Err: fmt.Errorf("the run timed out after %d s (--timeout, or agents.defaults.timeoutSeconds)", seconds)})
		})
		defer timer.Stop()
	}
	return r.runHarness(ctx, job)
}

func (a *activeRun) job(snapshot attempt.Snapshot) (attempt.Job, error) {
	agent, err := snapshot.Config.Agent(work.AgentOf(a.Session.Key))
	if err != nil {
		return attempt.Job{}, &work.Error{Cause: work.CauseConfig, Err: err}
	}
	return attempt.Job{Snapshot: snapshot, Agent: &agent, Run: a.Run, Emit: a.emit}, nil
}

// panicSite, called while recovering, says where to look for the bug.
func panicSite() string {
	for skip := 2; ; skip++ {
		pc, file, line, ok := runtime.Caller(skip)
		if !ok {
			return ""
		}
		if name := runtime.FuncForPC(pc).Name(); strings.HasPrefix(name, "chela/") {
			return fmt.Sprintf(" (in %s, %s:%d)", name, filepath.Base(file), line)
		}
	}
}
