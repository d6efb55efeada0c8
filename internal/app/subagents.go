package app

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"chela/internal/base/notify"
	"chela/internal/core/event"
	"chela/internal/core/work"
	"chela/internal/engine/runner"
	"chela/internal/store"
	"chela/internal/tools/sessions"
)

func (a *App) sessionTools() sessions.Host {
	return sessions.Host{
		Store: a.store, OneShot: a.terminal,
		Spawn: func(ctx context.Context, sp store.SpawnRequest) (err error) {
			if sp.Task, err = a.prepare(ctx, sp.Task); err == nil {
				err = a.checkModel(ctx, sp.Task)
			}
			if err != nil {
				return err
			}
			sp.Label, sp.Report.Message.Preamble = a.Secrets.Mask(sp.Label), a.Secrets.Mask(sp.Report.Message.Preamble)
			return a.runner.Spawn(ctx, sp)
		},
		Send: func(ctx context.Context, in work.Input) (err error) {
			if in, err = a.prepare(ctx, in); err == nil {
				_, err = a.runner.Submit(ctx, in)
			}
			return err
		},
		Status: func(ctx context.Context, in work.Input, model string) (string, error) {
			if _, err := a.choose(ctx, in, model, func(to *string) Patch { return Patch{Model: to} }); err != nil {
				return "", err
			}
			status, err := a.statusCommand(ctx, in, "")
			return status.reply, err
		},
	}
}

// adoptChildren has a terminal get on with the sub-agents that a dead process left below a session,
// and returns the runs that led to them. A gateway has recovered them already.
func (a *App) adoptChildren(ctx context.Context, key string) (origins []string, err error) {
	if !a.terminal {
		return nil, nil
	}
	children, err := a.store.Subagents(ctx, key, "")
	for i := 0; err == nil && i < len(children); i++ {
		if origins, err = append(origins, children[i].Origin), a.runner.Adopt(children[i].Key); err == nil {
			_, err = a.adoptChildren(ctx, children[i].Key)
		}
	}
	return origins, err
}

// sendAndFollow sends an input and waits for all the work that it leads to.
func (a *App) sendAndFollow(ctx context.Context, key string, in work.Input) (work.Outcome, error) {
	receipt, err := a.Send(ctx, in)
	if err != nil {
		return work.Outcome{}, err
	}
	origins, err := a.adoptChildren(ctx, key)
	if err != nil {
		return work.Outcome{}, err
	}
	first, err := a.Wait(ctx, receipt.ID)
	if err != nil || first.Harness == "" && len(origins) == 0 {
		return first, err
	}
	origins = append(origins, first.RunID)
	slices.Sort(origins)
	for told := false; ; told = true {
		changed := a.runner.Changed.Next()
		switch late, done, err := a.lateOutcomes(ctx, key, slices.Compact(slices.Clone(origins))); {
		case err != nil || done:
			return withLate(first, late), err
		case a.Draining():
			return first, fmt.Errorf("chela is shutting down while sub-agents work; %w", runner.ErrDeferred)
		case !told:
			a.Events.Publish(event.Event{Kind: event.Notice, RunID: receipt.ID, SessionKey: key, Time: time.Now(), Text: "(waiting for sub-agents)"})
		}
		if !notify.Await(ctx, changed) {
			return first, ctx.Err()
		}
	}
}

// lateOutcomes returns how the turns ended that sub-agents' reports started, once all have.
func (a *App) lateOutcomes(ctx context.Context, key string, origins []string) (late []work.Outcome, done bool, err error) {
	for _, origin := range origins {
		children, err := a.store.Subagents(ctx, key, origin)
		if err != nil {
			return nil, false, err
		}
		for _, child := range children {
			outcome := &work.Outcome{Status: work.Aborted, Cause: work.CauseStopped, Error: "stopped", EndedAt: time.Now()}
			if child.State == "reported" {
				outcome, err = a.store.Outcome(ctx, child.ReportID)
			}
			if err != nil || outcome == nil || child.State == "working" {
				return nil, false, err
			}
			late = append(late, *outcome)
		}
		if again, err := a.store.Subagents(ctx, key, origin); err != nil || len(again) > len(children) { // one of those turns started another
			return nil, false, err
		}
	}
	slices.SortStableFunc(late, func(x, y work.Outcome) int { return x.EndedAt.Compare(y.EndedAt) })
	return late, true, nil
}

// withLate sums turns up as one: all their replies, and the first failure.
func withLate(whole work.Outcome, late []work.Outcome) work.Outcome {
	for _, o := range late {
		whole.Reply = strings.TrimSpace(whole.Reply + "\n\n" + o.Reply)
		whole.Usage, whole.Notices, whole.EndedAt = whole.Usage.Plus(o.Usage), slices.Concat(whole.Notices, o.Notices), o.EndedAt
		if whole.Status == work.OK {
			whole.Status, whole.Cause, whole.Error = o.Status, o.Cause, o.Error
		}
		whole.Summed = true
	}
	return whole
}

// stop is the runner's Stop, which also reaches the turns that an input's sub-agents have started.
func (a *App) stop(ctx context.Context, key, inputID string) ([]string, error) {
	runIDs, err := a.runner.Stop(ctx, key, inputID)
	if err != nil || inputID == "" {
		return runIDs, err
	}
	children, err := a.store.Subagents(context.WithoutCancel(ctx), key, inputID) // a stop is never left half done
	for i := 0; err == nil && i < len(children); i++ {
		var more []string
		more, err = a.runner.Stop(ctx, key, children[i].ReportID)
		runIDs = append(runIDs, more...)
	}
	return runIDs, err
}
