package cron

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"chela/internal/base/errs"
	"chela/internal/base/notify"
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

// Jobs manages the jobs in one store. Every change is one transaction, so several processes may use the same store.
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
	// Changed, which needs a buffer of one, is signalled after this process has changed a job.
	Changed chan struct{}

	listener atomic.Pointer[func(Event)]
}

// Listen sets a function that is called after each change that this process makes.
func (js *Jobs) Listen(listener func(Event)) { js.listener.Store(&listener) }

func (js *Jobs) notify(e Event) {
	notify.Wake(js.Changed)
	if listener := js.listener.Load(); listener != nil {
		(*listener)(e)
	}
}

// Fields are some of a job's fields, as JSON names them. In a patch, null clears one.
type Fields = map[string]any

// Query holds the parameters of a request about one job or about a page of a list.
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
func (js *Jobs) Add(ctx context.Context, fields Fields) (Job, error) {
	if wrapped, ok := fields["job"].(Fields); ok {
		fields = wrapped
	}
	if err := js.checkModel(ctx, "", fields); err != nil {
		return Job{}, err
	}
	return js.AddAs(ctx, uuid.NewString(), fields, nil)
}

// checkModel refuses a mistyped model at once. Otherwise the mistake would show only when the job is due.
func (js *Jobs) checkModel(ctx context.Context, agentID string, fields Fields) error {
	payload, _ := fields["payload"].(Fields)
	model, _ := payload["model"].(string)
	if model == "" {
		return nil
	}
	named, _ := fields["agentId"].(string)
	if err := js.CheckModel(ctx, cmp.Or(named, agentID), model); err != nil {
		return errs.Invalid("%w", err)
	}
	return nil
}

// AddAs stores a job under an id. The job has the rights of by, or the owner's rights if by is nil. If the id is in
// use, AddAs changes nothing and returns the existing job. It ignores any state in the fields.
func (js *Jobs) AddAs(ctx context.Context, id string, fields Fields, by *Creator) (job Job, err error) {
	if len(id) > 128 || work.CheckName(id) != nil {
		return job, errs.Invalid("a job's id has 1 to 128 printable characters")
	}
	if err := js.Store.Job(ctx, id, &job); !errors.Is(err, store.ErrNotFound) {
		return job, err
	}
	if job, err = js.patched(Job{ID: id, Enabled: true, CreatedAtMs: time.Now().UnixMilli(), Creator: by}, fields, nil); err == nil {
		err = js.checkRoute(ctx, job)
	}
	if err != nil {
		return job, err
	}
	err = js.Store.ChangeJob(ctx, id, func(existing json.RawMessage) (*store.JobChange, error) {
		if existing != nil {
			return nil, json.Unmarshal(existing, &job)
		}
		return &store.JobChange{Body: job, DueAt: job.dueAt()}, nil
	})
	if err == nil {
		js.notify(Event{JobID: id, Action: "added", NextRunAtMs: job.State.NextRunAtMs})
	}
	return job, err
}

// Update changes a job for the owner.
func (js *Jobs) Update(ctx context.Context, q Query) (Job, error) {
	job, err := js.Get(ctx, q)
	if err == nil {
		err = js.checkModel(ctx, job.AgentID, q.Patch)
	}
	if err != nil {
		return job, err
	}
	return js.UpdateAs(ctx, q.id(), q.Patch, nil)
}

// UpdateAs changes a job and removes any of its rights that by does not have.
func (js *Jobs) UpdateAs(ctx context.Context, id string, patch Fields, by *Creator) (Job, error) {
	job, err := js.change(ctx, id, func(ctx context.Context, j *Job, _ *store.JobChange) (err error) {
		if *j, err = js.patched(*j, patch, by); err == nil && patch["delivery"] != nil {
			err = js.checkRoute(ctx, *j)
		}
		return err
	})
	if err == nil {
		js.notify(Event{JobID: id, Action: "updated", NextRunAtMs: job.State.NextRunAtMs})
	}
	return job, explainNotFound(id, err)
}

// checkRoute refuses a guest's job that would deliver outside the guest's chat. The owner's job is accepted even if
// its chat cannot be reached yet, because the channel may be set up later.
func (js *Jobs) checkRoute(ctx context.Context, j Job) error {
	if j.Creator == nil || j.Creator.From.Owner || j.Delivery.Mode == "none" {
		return nil
	}
	if route, _ := js.Route(ctx, j); j.Delivery.Mode == "webhook" || j.Delivery.namesAChat() && route != j.Creator.Chat {
		return errs.Invalid("a guest's job reports only to the chat that it was made in")
	}
	return nil
}

// Result is the result of Remove and RunNow.
type Result struct {
	OK       bool   `json:"ok"`
	Removed  bool   `json:"removed,omitempty"`
	Enqueued bool   `json:"enqueued,omitempty"`
	RunID    string `json:"runId,omitempty"`
	Reason   string `json:"reason,omitempty"` // why no run was added
}

// Remove deletes a job. A run that has begun goes on.
func (js *Jobs) Remove(ctx context.Context, q Query) (Result, error) {
	_, err := js.change(ctx, q.id(), func(_ context.Context, _ *Job, c *store.JobChange) error {
		c.Body = nil
		return nil
	})
	if err != nil {
		return Result{}, explainNotFound(q.id(), err)
	}
	js.notify(Event{JobID: q.id(), Action: "removed"})
	return Result{OK: true, Removed: true}, nil
}

// DisableBySender switches off the jobs that one sender on a channel has made.
func (js *Jobs) DisableBySender(ctx context.Context, channel, sender string) error {
	bySender := func(j Job) bool {
		return j.Creator != nil && j.Creator.From.Channel == channel && j.Creator.From.ID == sender
	}
	return js.updateEach(ctx, bySender, func(j *Job) {
		j.Enabled, j.UpdatedAtMs, j.State.NextRunAtMs, j.State.Pending = false, time.Now().UnixMilli(), 0, nil
	})
}

// updateEach applies update to each selected job, in a transaction of its own. It skips a job that is deleted meanwhile.
func (js *Jobs) updateEach(ctx context.Context, selected func(Job) bool, update func(*Job)) error {
	var jobs []Job
	err := js.Store.Jobs(ctx, &jobs)
	for _, j := range jobs {
		if !selected(j) {
			continue
		}
		updated, changeErr := js.change(ctx, j.ID, func(_ context.Context, j *Job, _ *store.JobChange) error {
			update(j)
			return nil
		})
		if changeErr == nil {
			js.notify(Event{JobID: j.ID, Action: "updated", NextRunAtMs: updated.State.NextRunAtMs})
		} else if !errors.Is(changeErr, store.ErrNotFound) {
			err = errors.Join(err, changeErr)
		}
	}
	return err
}

// RunNow queues an extra run of a job. The job's schedule does not change.
func (js *Jobs) RunNow(ctx context.Context, q Query) (answer Result, err error) {
	job, err := js.change(ctx, q.id(), func(_ context.Context, j *Job, _ *store.JobChange) error {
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
		js.notify(Event{JobID: job.ID, Action: "updated", NextRunAtMs: job.State.NextRunAtMs})
	}
	return answer, explainNotFound(q.id(), err)
}

// change loads a job, lets alter modify it and add to the change, and commits both in one transaction.
func (js *Jobs) change(ctx context.Context, id string, alter func(context.Context, *Job, *store.JobChange) error) (job Job, err error) {
	err = js.Store.ChangeJob(ctx, id, func(body json.RawMessage) (*store.JobChange, error) {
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

// explainNotFound replaces the store's ErrNotFound with a message about the job id.
func explainNotFound(id string, err error) error {
	if errors.Is(err, store.ErrNotFound) {
		return errs.Invalid("no job has the id %q; `chela cron list --all` shows them", id)
	}
	return err
}
