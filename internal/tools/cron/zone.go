package cron

import (
	"context"
	"time"

	"chela/internal/config"
)

// ClockResetThreshold is how far the clock must jump back before jobs are rescheduled. After a smaller jump the jobs
// wait, so that no slot runs twice.
const ClockResetThreshold = 3 * time.Hour

// Zone is the time zone of a job's user.
func (js *Jobs) Zone(j Job) *time.Location {
	agent, _ := js.Config().Agent(j.AgentID) // a job whose agent has gone fails when it runs
	return agent.Location()
}

// ApplyZoneChange reschedules the jobs that have no time zone of their own, if the user's time zone has changed.
func (js *Jobs) ApplyZoneChange(ctx context.Context) error {
	stale := func(j Job) bool { return js.nextRunAt(j) != j.State.NextRunAtMs }
	return js.updateEach(ctx, stale, func(j *Job) { j.State.NextRunAtMs = js.nextRunAt(*j) })
}

// nextRunAt returns when a job is next due in the user's current time zone. A missed slot is kept, so that it still
// runs.
func (js *Jobs) nextRunAt(j Job) int64 {
	s, after := j.State, time.Now()
	if own, _ := config.Zone(j.Schedule.TZ, nil); own != nil || j.Schedule.Kind != "cron" || s.NextRunAtMs <= after.UnixMilli() {
		return s.NextRunAtMs
	}
	if last := time.UnixMilli(max(s.LastRunAtMs, s.RunningAtMs)); last.After(after) && last.Sub(after) < ClockResetThreshold {
		after = last
	}
	return j.Schedule.next(j.ID, after, js.Zone(j))
}
