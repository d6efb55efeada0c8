package cron

import (
	"time"

	"chela/internal/core/work"
)

// Rhythm is what a job or a heartbeat remembers of the last time that it asked a model.
type Rhythm struct {
	AtMs         int64 `json:"atMs"`
	SeveralSteps bool  `json:"severalSteps,omitempty"`
}

// After returns the rhythm once a run has ended.
func (r Rhythm) After(o work.Outcome) Rhythm {
	if o.Usage.Total == 0 {
		return r
	}
	return Rhythm{AtMs: o.StartedAt.UnixMilli(), SeveralSteps: o.Usage.Total > o.LastUsage.Total}
}

// Routine describes a run that begins now. next is the time until a model is asked again, or 0 if that is not known.
func (r Rhythm) Routine(key string, next time.Duration) *work.Routine {
	gap := next
	if since := time.Since(time.UnixMilli(r.AtMs)); r.AtMs != 0 && since > 0 && (gap == 0 || since < gap) {
		gap = since
	}
	return &work.Routine{Key: key, Gap: gap, SeveralSteps: r.SeveralSteps}
}

// Routine describes a run of the job that begins now.
func (j Job) Routine() *work.Routine {
	var next time.Duration
	if j.State.NextRunAtMs != 0 && j.Gate.Command == "" {
		next = max(time.Until(time.UnixMilli(j.State.NextRunAtMs)), time.Millisecond)
	}
	return j.State.Rhythm.Routine("cron:"+j.ID, next)
}
