package cron

import (
	"context"
	"errors"
	"time"

	"chela/internal/config"
	"chela/internal/store"
)

// ClockResetThreshold is how far a clock must go back before what was planned by it is planned again. After
// a smaller step the jobs wait, so that no slot runs twice.
const ClockResetThreshold = 3 * time.Hour

// Zone is the time zone of a job's user.
func (b *Jobs) Zone(j Job) *time.Location {
	agent, _ := b.Config().Agent(j.AgentID) // a job whose agent has gone fails when it runs
	return agent.Location()
}

// ApplyZoneChange plans again the jobs that have no time zone of their own, if the user's has changed.
func (b *Jobs) ApplyZoneChange(ctx context.Context) error {
	var jobs []Job
	err := b.Store.Jobs(ctx, &jobs)
	for _, j := range jobs {
		if b.nextRunAt(j) == j.State.NextRunAtMs {
			continue
		}
		moved, changeErr := b.change(ctx, j.ID, func(_ context.Context, j *Job, _ *store.JobChange) error {
			j.State.NextRunAtMs = b.nextRunAt(*j)
			return nil
		})
		if changeErr == nil {
			b.announce(Event{JobID: j.ID, Action: "updated", NextRunAtMs: moved.State.NextRunAtMs})
		} else if !errors.Is(changeErr, store.ErrNotFound) {
			err = errors.Join(err, changeErr)
		}
	}
	return err
}

// nextRunAt returns when a job is next due in the user's present zone. A slot that has been missed
// stays, so that it is caught up.
func (b *Jobs) nextRunAt(j Job) int64 {
	s, after := j.State, time.Now()
	if own, _ := config.Zone(j.Schedule.TZ, nil); own != nil || j.Schedule.Kind != "cron" || s.NextRunAtMs <= after.UnixMilli() {
		return s.NextRunAtMs
	}
	if last := time.UnixMilli(max(s.LastRunAtMs, s.RunningAtMs)); last.After(after) && last.Sub(after) < ClockResetThreshold {
		after = last
	}
	return j.Schedule.next(j.ID, after, b.Zone(j))
}
