package runner

import (
	"errors"
	"fmt"
	"strings"

	"chela/internal/core/event"
	"chela/internal/core/llm"
	"chela/internal/core/work"
	"chela/internal/engine/attempt"
)

// outcome builds the Outcome of a run that has ended.
func (r *Runner) outcome(run *activeRun, harness string, result attempt.Result, err error) work.Outcome {
	o := work.Outcome{
		Status: work.OK, Harness: harness, Stages: result.Stages,
		Compaction: result.Compaction, FallbackUsed: result.FallbackUsed, Skipped: result.Skipped,
	}
	for _, call := range run.ModelCalls() {
		o.Usage = o.Usage.Plus(call.Usage)
		switch {
		case call.Kind != "":
			o.Failures = append(o.Failures, work.Failure{Provider: call.Provider, Model: call.Model, Kind: call.Kind, Error: call.Error})
		case call.Error == "" && (call.Purpose == "" || run.Input.Compact):
			o.Provider, o.Model, o.LastUsage = call.Provider, call.Model, call.Usage
		}
	}

	switch {
	case err != nil:
		o.Status, o.Cause, o.Error = work.Failed, work.CauseInternal, r.Secrets.Mask(err.Error())
		if e, ok := errors.AsType[*work.Error](err); ok {
			o.Cause = e.Cause
		}
		if o.Cause == work.CauseStopped {
			o.Status = work.Aborted
		}
	case run.Input.Compact && o.Compaction == nil:
		o.Reply = "There is nothing to compact."
	case run.Input.Compact && o.Compaction.TokensAfter >= o.Compaction.TokensBefore:
		o.Reply = "Compacted the conversation, which was too short for that to free any room."
	case run.Input.Compact:
		o.Reply = fmt.Sprintf("Compacted the conversation from %d to about %d tokens.", o.Compaction.TokensBefore, o.Compaction.TokensAfter)
	case result.Reply != nil:
		if o.StopReason = result.Reply.StopReason; !work.Silent(result.Reply.Text()) {
			o.Reply = strings.TrimSpace(result.Reply.Text())
		}
	}
	if o.StopReason == llm.StopLength {
		run.emit(event.Event{Kind: event.Notice, Text: "The reply was cut off at the model's output limit; ask it to go on."})
	}

	run.mu.Lock()
	defer run.mu.Unlock()
	o.Notices, o.Compactions = run.Notices(), run.compactions
	if r.Attach != nil {
		o.Attached = r.Attach(r.afterCommit(), run.Input, o)
	}
	return o
}
