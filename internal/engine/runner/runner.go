// Package runner accepts inputs and brings each to exactly one outcome, even across crashes. It runs a few sessions at
// once, and the inputs of each session one at a time in order of arrival.
//
// The store is the queue. What the runner holds in memory only says which sessions are running and which callers wait
// for an outcome. Recover rebuilds it.
package runner

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"chela/internal/base/notify"
	"chela/internal/base/secret"
	"chela/internal/config"
	"chela/internal/core/event"
	"chela/internal/core/work"
	"chela/internal/engine/attempt"
	"chela/internal/store"
)

// The errors that callers act on.
var (
	ErrDraining = errors.New("chela is shutting down and takes no new work; send the message again when it is back")
	// ErrDeferred wraps the reason why an accepted input has no outcome yet and will not get one soon.
	ErrDeferred = errors.New("the message is stored and will be answered when chela can go on")
)

// Store is the part of the database that holds the queue and the runs.
type Store interface {
	Accept(ctx context.Context, in work.Input, limits store.QueueLimits) (store.Accepted, error)
	Settle(ctx context.Context, in work.Input, outcome work.Outcome) (store.Ended, error)
	Spawn(ctx context.Context, sp store.SpawnRequest) (store.Accepted, error)
	Claim(ctx context.Context, key string, terms store.ClaimOptions) (run *store.Run, ended []store.Ended, err error)
	Withdraw(ctx context.Context, key, inputID string, orphan bool) (store.Withdrawn, error)
	RejectStaleInputs(ctx context.Context, key string, upTo int64) ([]store.Ended, error)

	Session(ctx context.Context, key string) (store.Session, error)
	SessionLock(ctx context.Context, key string) (*store.SessionLock, error)
	Peek(ctx context.Context, key string, upTo int64) (store.NextWork, error)
	Outcome(ctx context.Context, inputID string) (*work.Outcome, error)
	LastInput(ctx context.Context) (int64, error)
	UnfinishedSessions(ctx context.Context) ([]string, error)
}

// Options are the dependencies and settings of a Runner.
type Options struct {
	Store     Store
	Events    *event.Bus
	Secrets   *secret.Set
	Harnesses []attempt.Harness
	// Attach, if set, copies the files that a reply names, just before the reply is committed.
	Attach func(context.Context, work.Input, work.Outcome) *work.Attached
	// External, if set, returns the further harnesses that the config and the plugins offer a job.
	External func(attempt.Job) []attempt.Harness
	// Snapshot returns the configuration in force.
	Snapshot func() attempt.Snapshot
	// OnPark, if set, gets each Parked event before subscribers do.
	OnPark func(event.Event)
	// Terminal is set in a process that a person may suspend. Other processes can then take its sessions over.
	Terminal bool
	// OnSubagentStop, if set, gets the key of each sub-agent that was stopped with its parent.
	OnSubagentStop func(key string)
}

// Runner runs the work of many sessions.
type Runner struct {
	Options
	// Changed is notified once it has been announced that an input has ended or a run has parked.
	Changed notify.Signal

	slots map[work.Lane]*slots

	admitting, working context.Context // admitting ends when a drain begins, and working at the drain's deadline
	stopAdmitting      context.CancelFunc
	stopWorking        context.CancelCauseFunc
	serving            sync.WaitGroup

	mu      sync.Mutex
	lanes   map[string]*lane
	waiters map[string]map[chan WaitResult]bool // by input id
	drained bool
}

// New makes a runner that has nothing to do yet.
func New(opts Options) *Runner {
	r := &Runner{Options: opts, lanes: map[string]*lane{}, waiters: map[string]map[chan WaitResult]bool{}}
	r.admitting, r.stopAdmitting = context.WithCancel(context.Background())
	r.working, r.stopWorking = context.WithCancelCause(context.Background())
	defaults := func() config.AgentDefaults { return r.Snapshot().Config.Agents.Defaults }
	r.slots = map[work.Lane]*slots{
		work.Chat:       {size: func() int { return defaults().MaxConcurrent }},
		work.Background: {size: func() int { return defaults().MaxConcurrent }},
		work.Nested:     {size: func() int { return defaults().Subagents.MaxConcurrent }},
	}
	return r
}

// Submit accepts an input. Once it returns without an error, the input will get its turn, even if
// the process is killed. An id that was accepted before adds nothing.
func (r *Runner) Submit(ctx context.Context, in work.Input) (store.Accepted, error) {
	if r.Draining() {
		return store.Accepted{}, ErrDraining
	}
	queue := r.Snapshot().Config.Messages.Queue
	if in.Mode == "" {
		session, err := r.Store.Session(ctx, in.SessionKey)
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return store.Accepted{}, err
		}
		in.Mode = QueueMode(queue, session.Settings, in.From.Channel)
	}
	l := r.acquireLane(in.SessionKey)
	defer r.releaseLane(l)
	l.admission.Lock()
	defer l.admission.Unlock()

	accepted, err := r.Store.Accept(ctx, in, store.QueueLimits{MaxWaiting: queue.MaxWaiting, Cap: queue.Cap, Drop: queue.Drop})
	if err != nil {
		return accepted, err
	}
	r.announce(l, accepted.Dropped...)
	if accepted.Duplicate {
		if outcome, err := r.Store.Outcome(ctx, in.ID); outcome != nil || err != nil {
			return accepted, err
		}
	}
	if accepted.Ahead > 0 {
		r.publish(event.Event{Kind: event.Queued, RunID: in.ID, SessionKey: in.SessionKey, Count: accepted.Ahead})
		if a := l.active; a != nil && in.Interrupts(a.Input) && !a.HasTaken(accepted.Seq) {
			a.cancel(stopped(work.Interrupted))
		}
	}
	r.wake(l, accepted.Seq, in.ID)
	return accepted, nil
}

// QueueMode returns the mode in force for a session's inputs from a channel.
func QueueMode(queue config.Queue, settings store.Settings, channel string) work.QueueMode {
	return cmp.Or(settings.Queue, work.QueueMode(queue.ByChannel[channel]), work.QueueMode(queue.Mode))
}

// Settle records and announces the outcome of an input that needed no run, such as a chat command.
func (r *Runner) Settle(ctx context.Context, in work.Input, outcome work.Outcome) error {
	l := r.acquireLane(in.SessionKey)
	defer r.releaseLane(l)
	l.admission.Lock()
	defer l.admission.Unlock()
	ended, err := r.Store.Settle(ctx, in, outcome)
	if err == nil {
		r.announce(l, ended)
	}
	return err
}

// Recover continues the work that an earlier process left running, ready or queued. Parked runs stay parked until they
// are answered.
func (r *Runner) Recover(ctx context.Context) (sessions int, err error) {
	upTo, err := r.Store.LastInput(ctx)
	if err != nil {
		return 0, err
	}
	keys, err := r.Store.UnfinishedSessions(ctx)
	for _, key := range keys {
		l := r.acquireLane(key)
		r.wake(l, upTo, "")
		r.releaseLane(l)
	}
	return len(keys), err
}

// afterCommit returns the context for the steps that must follow a commit, such as notifying waiters. It does not end
// when the caller leaves or a drain reaches its deadline.
func (r *Runner) afterCommit() context.Context { return context.WithoutCancel(r.working) }

// Draining reports whether the runner has stopped taking work.
func (r *Runner) Draining() bool { return r.admitting.Err() != nil }

var errShutdown = errors.New("chela is shutting down")

// Drain refuses new work and lets the runs in progress finish until ctx ends. Those that have not finished by then are
// suspended in the store, and the next Recover continues them and the queued inputs.
func (r *Runner) Drain(ctx context.Context) {
	r.mu.Lock()
	r.stopAdmitting() // under the lock, so that no lane starts to serve after the wait has begun
	r.mu.Unlock()
	defer context.AfterFunc(ctx, func() { r.stopWorking(errShutdown) })()
	r.serving.Wait()
	r.stopWorking(errShutdown)

	r.mu.Lock()
	defer r.mu.Unlock()
	r.drained = true
	for id := range r.waiters {
		r.notifyWaiters(id, WaitResult{Err: deferred(errShutdown)})
	}
}

func (r *Runner) publish(e event.Event) {
	e.Time = time.Now()
	r.Events.Publish(e)
}
