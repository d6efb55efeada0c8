package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"chela/internal/core/event"
	"chela/internal/core/work"
	"chela/internal/engine/attempt"
)

// choose returns the harness that supports a job with the highest priority, or nil.
func choose(harnesses []attempt.Harness, job attempt.Job) (best attempt.Harness) {
	highest := 0
	for _, h := range harnesses {
		if priority, ok := h.Supports(job); ok && (best == nil || priority > highest) {
			best, highest = h, priority
		}
	}
	return best
}

// runHarness runs a job on the best harness. If that harness fails before it has done anything, a built-in one takes
// over.
func (r *Runner) runHarness(ctx context.Context, job attempt.Job) (id string, result attempt.Result, err error) {
	all := r.Harnesses
	if r.External != nil {
		all = slices.Concat(all, r.External(job))
	}
	best := choose(all, job)
	if best == nil {
		return "", result, &work.Error{Cause: work.CauseConfig, Err: errors.New("no harness supports this run")}
	}
	result, err = best.RunAttempt(ctx, job)
	if _, notStarted := errors.AsType[attempt.NotStarted](err); !notStarted || ctx.Err() != nil {
		return best.ID(), result, err
	}
	own := choose(r.Harnesses, job)
	if own == nil || job.Agent.AgentRuntime.Fallback == "none" {
		return best.ID(), result, &work.Error{Cause: work.CauseConfig, Err: fmt.Errorf("%s did not start: %w", best.Label(), err)}
	}
	if job.Run.Input.From.Owner {
		job.Emit(event.Event{Kind: event.Notice, Text: fmt.Sprintf("Using %s, since %s did not start: %v", own.Label(), best.Label(), err)})
	}
	result, err = own.RunAttempt(ctx, job)
	return own.ID(), result, err
}
