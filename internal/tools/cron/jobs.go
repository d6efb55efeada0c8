package cron

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"chela/internal/base/secret"
	"chela/internal/config"
	"chela/internal/core/work"
	"chela/internal/store"
)

// Store is the part of the database that holds the jobs and their history.
type Store interface {
	ChangeJob(ctx context.Context, id string, change func(body json.RawMessage) (*store.JobChange, error)) error
	Job(ctx context.Context, id string, into any) error
	Jobs(ctx context.Context, into any) error
	JobRuns(ctx context.Context, id string, limit, offset int, into any) (total int, err error)
	CountJobs(ctx context.Context) (int, error)
	NextJobAt(ctx context.Context) (int64, error)
	RunDeliveries(ctx context.Context, runID string) ([]store.Delivery, error)
	Path() string
}

// Jobs is the jobs of one store. Every change is one transaction, so several processes may keep the same book.
type Jobs struct {
	Store   Store
	Config  func() *config.Config
	Secrets *secret.Set
	// CompleteRoute completes the route to a chat.
	CompleteRoute func(context.Context, work.Route) (work.Route, error)
	// IsOwnersChat reports whether a completed route is known to lead to an owner's direct chat.
	IsOwnersChat func(context.Context, work.Route) bool
	// CheckModel says why an agent cannot use a model.
	CheckModel func(ctx context.Context, agentID, model string) error
	// Invalid makes the error for a request that is wrong in itself.
	Invalid func(format string, args ...any) error
	// Changed, which needs a buffer of one, is signalled after this process has changed a job.
	Changed chan struct{}

	listener atomic.Pointer[func(Event)]
}

// Listen has tell called after each change that this process makes.
func (b *Jobs) Listen(tell func(Event)) { b.listener.Store(&tell) }

func (b *Jobs) announce(e Event) {
	select {
	case b.Changed <- struct{}{}:
	default:
	}
	if tell := b.listener.Load(); tell != nil {
		(*tell)(e)
	}
}

// Fields are some of a job's fields, as JSON names them. In a patch, null clears one.
type Fields = map[string]any

// Query names a job, or a page of a list, and holds the parameters of whatever is to be done with it.
type Query struct {
	ID              string `json:"id,omitempty"`
	JobID           string `json:"jobId,omitempty"` // another name for ID
	Patch           Fields `json:"patch,omitempty"`
	Mode            string `json:"mode,omitempty"` // "due" runs a job only if its time has come
	IncludeDisabled bool   `json:"includeDisabled,omitempty"`
	Limit           int    `json:"limit,omitempty"`
	Offset          int    `json:"offset,omitempty"`
}

func (q Query) id() string { return cmp.Or(q.ID, q.JobID) }

// Add stores a new job of the owner's.
func (b *Jobs) Add(ctx context.Context, fields Fields) (Job, error) {
	if wrapped, ok := fields["job"].(Fields); ok {
		fields = wrapped
	}
	if err := b.checkModel(ctx, "", fields); err != nil {
		return Job{}, err
	}
	return b.AddAs(ctx, uuid.NewString(), fields, nil)
}

// checkModel refuses a mistyped model now, which would otherwise come to light when the job is due.
func (b *Jobs) checkModel(ctx context.Context, agentID string, fields Fields) error {
	payload, _ := fields["payload"].(Fields)
	model, _ := payload["model"].(string)
	if model == "" {
		return nil
	}
	named, _ := fields["agentId"].(string)
	if err := b.CheckModel(ctx, cmp.Or(named, agentID), model); err != nil {
		return b.Invalid("%w", err)
	}
	return nil
}

// AddAs stores a job under an id, with the rights of by, or the owner's if that is nil. If the id is
// in use, it changes nothing and returns the job that has it. Any state among the fields is ignored.
func (b *Jobs) AddAs(ctx context.Context, id string, fields Fields, by *Creator) (job Job, err error) {
	if len(id) > 128 || work.CheckName(id) != nil {
		return job, b.Invalid("a job's id has 1 to 128 printable characters")
	}
	if err := b.Store.Job(ctx, id, &job); !errors.Is(err, store.ErrNotFound) {
		return job, err
	}
	if job, err = b.patched(Job{ID: id, Enabled: true, CreatedAtMs: time.Now().UnixMilli(), Creator: by}, fields, nil); err == nil {
		err = b.checkRoute(ctx, job)
	}
	if err != nil {
		return job, err
	}
	err = b.Store.ChangeJob(ctx, id, func(existing json.RawMessage) (*store.JobChange, error) {
		if existing != nil {
			return nil, json.Unmarshal(existing, &job)
		}
		return &store.JobChange{Body: job, DueAt: job.dueAt()}, nil
	})
	if err == nil {
		b.announce(Event{JobID: id, Action: "added", NextRunAtMs: job.State.NextRunAtMs})
	}
	return job, err
}

// Update changes a job for the owner.
func (b *Jobs) Update(ctx context.Context, q Query) (Job, error) {
	job, err := b.Get(ctx, q)
	if err == nil {
		err = b.checkModel(ctx, job.AgentID, q.Patch)
	}
	if err != nil {
		return job, err
	}
	return b.UpdateAs(ctx, q.id(), q.Patch, nil)
}

// UpdateAs changes a job, which afterwards has no right that by lacks.
func (b *Jobs) UpdateAs(ctx context.Context, id string, patch Fields, by *Creator) (Job, error) {
	job, err := b.change(ctx, id, func(ctx context.Context, j *Job, _ *store.JobChange) (err error) {
		if *j, err = b.patched(*j, patch, by); err == nil && patch["delivery"] != nil {
			err = b.checkRoute(ctx, *j)
		}
		return err
	})
	if err == nil {
		b.announce(Event{JobID: id, Action: "updated", NextRunAtMs: job.State.NextRunAtMs})
	}
	return job, b.explained(id, err)
}

// checkRoute refuses a guest's job that would leave their chat. A chat that cannot be reached yet is no
// reason to refuse the owner's: its channel may be set up later.
func (b *Jobs) checkRoute(ctx context.Context, j Job) error {
	if j.Creator == nil || j.Creator.From.Owner || j.Delivery.Mode == "none" {
		return nil
	}
	if route, _ := b.Route(ctx, j); j.Delivery.Mode == "webhook" || j.Delivery.namesAChat() && route != j.Creator.Chat {
		return b.Invalid("a guest's job reports only to the chat that it was made in")
	}
	return nil
}

// Result is the answer to Remove and RunNow.
type Result struct {
	OK       bool   `json:"ok"`
	Removed  bool   `json:"removed,omitempty"`
	Enqueued bool   `json:"enqueued,omitempty"`
	RunID    string `json:"runId,omitempty"`
	Reason   string `json:"reason,omitempty"` // why no run was added
}

// Remove deletes a job. A run that has begun goes on.
func (b *Jobs) Remove(ctx context.Context, q Query) (Result, error) {
	_, err := b.change(ctx, q.id(), func(_ context.Context, _ *Job, c *store.JobChange) error {
		c.Body = nil
		return nil
	})
	if err != nil {
		return Result{}, b.explained(q.id(), err)
	}
	b.announce(Event{JobID: q.id(), Action: "removed"})
	return Result{OK: true, Removed: true}, nil
}

// DisableBySender switches off the jobs that one sender on a channel has made.
func (b *Jobs) DisableBySender(ctx context.Context, channel, sender string) error {
	var jobs []Job
	err := b.Store.Jobs(ctx, &jobs)
	for _, j := range jobs {
		if by := j.Creator; by == nil || by.From.Channel != channel || by.From.ID != sender {
			continue
		}
		_, changeErr := b.change(ctx, j.ID, func(_ context.Context, j *Job, _ *store.JobChange) error {
			j.Enabled, j.UpdatedAtMs, j.State.NextRunAtMs, j.State.Pending = false, time.Now().UnixMilli(), 0, nil
			return nil
		})
		if changeErr == nil {
			b.announce(Event{JobID: j.ID, Action: "updated"})
		} else if !errors.Is(changeErr, store.ErrNotFound) {
			err = errors.Join(err, changeErr)
		}
	}
	return err
}

// RunNow adds a run beside the job's schedule, which stays as it is.
func (b *Jobs) RunNow(ctx context.Context, q Query) (answer Result, err error) {
	job, err := b.change(ctx, q.id(), func(_ context.Context, j *Job, _ *store.JobChange) error {
		now, s := time.Now().UnixMilli(), &j.State
		switch due := s.NextRunAtMs != 0 && s.NextRunAtMs <= now; {
		case s.Running != nil:
			answer = Result{OK: true, Reason: "already-running"}
		case due:
			answer = Result{OK: true, Enqueued: true, RunID: j.RunID(Attempt{SlotMs: s.NextRunAtMs})}
		case q.Mode == "due":
			answer = Result{OK: true, Reason: "not-due"}
		default:
			if s.Pending == nil {
				s.Pending = &Attempt{SlotMs: max(now, s.LastRunAtMs+1), Manual: true}
			}
			s.Pending.AtMs, answer = now, Result{OK: true, Enqueued: true, RunID: j.RunID(*s.Pending)}
		}
		return nil
	})
	if err == nil && answer.Enqueued {
		b.announce(Event{JobID: job.ID, Action: "updated", NextRunAtMs: job.State.NextRunAtMs})
	}
	return answer, b.explained(q.id(), err)
}

// change commits what alter does to a job, and to the rest of the change.
func (b *Jobs) change(ctx context.Context, id string, alter func(context.Context, *Job, *store.JobChange) error) (job Job, err error) {
	err = b.Store.ChangeJob(ctx, id, func(body json.RawMessage) (*store.JobChange, error) {
		job = (Job{})
		if body == nil {
			return nil, store.ErrNotFound
		} else if err := json.Unmarshal(body, &job); err != nil {
			return nil, err
		}
		c := &store.JobChange{Body: &job}
		err := alter(context.WithoutCancel(ctx), &job, c) // the write has begun, so what it reads must not be cut short
		c.DueAt, c.Running = job.dueAt(), job.State.Running != nil
		return c, err
	})
	return job, err
}

// explained puts a job that is missing into words.
func (b *Jobs) explained(id string, err error) error {
	if errors.Is(err, store.ErrNotFound) {
		return b.Invalid("no job has the id %q; `chela cron list --all` shows them", id)
	}
	return err
}
