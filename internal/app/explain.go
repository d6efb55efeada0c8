package app

import (
	"context"
	"errors"
	"slices"

	"chela/internal/config"
	"chela/internal/core/llm"
	"chela/internal/core/work"
	"chela/internal/engine/attempt"
	"chela/internal/engine/explain"
	"chela/internal/model/provider"
	"chela/internal/store"
)

// RunQuery names a run: by its id or the start of that, else the latest of a session, else the latest of all.
type RunQuery struct {
	RunID      string `json:"runId,omitempty"`
	SessionKey string `json:"sessionKey,omitempty"`
	Request    int    `json:"request,omitempty"` // one of its model requests, from 1
}

func (a *App) record(ctx context.Context, q RunQuery) (store.RunRecord, error) {
	if q.RunID != "" {
		record, err := a.store.RunRecord(ctx, q.RunID)
		if errors.Is(err, store.ErrNotFound) {
			err = notFound("no run has the id %q, or alone begins with it; runs are kept for 30 days", q.RunID)
		}
		return record, err
	}
	record, err := a.store.LastRunRecord(ctx, q.SessionKey)
	if errors.Is(err, store.ErrNotFound) {
		err = notFound("there is no run to explain yet")
	}
	return record, err
}

// Explain gives the account of a run.
func (a *App) Explain(ctx context.Context, q RunQuery) (explain.Run, error) {
	record, err := a.record(ctx, q)
	if err != nil {
		return explain.Run{}, err
	}
	run, err := explain.Account(ctx, a.store, record)
	return masked(a.Secrets, run, err)
}

// Request returns the body of one of a run's model requests, as it was sent.
func (a *App) Request(ctx context.Context, q RunQuery) (string, error) {
	record, err := a.record(ctx, q)
	if err != nil {
		return "", err
	}
	req, err := explain.Rebuild(ctx, a.store, record, q.Request)
	if errors.Is(err, explain.ErrNoRequest) {
		return "", notFound("%w", err)
	} else if err != nil {
		return "", err
	}
	body, err := provider.Encode(req.Request)
	return string(a.Secrets.MaskJSON(body)), err
}

// ContextQuery asks where the bytes of a session's request go.
type ContextQuery struct {
	// Input has the session, and the sender and options for a request that is still to be sent.
	Input work.Input `json:"input"`
	// Next asks for the next request even if there has been a last one.
	Next bool `json:"next,omitempty"`
}

// Context measures the last request of a session's present conversation, or else its next one.
func (a *App) Context(ctx context.Context, q ContextQuery) (explain.Context, error) {
	key, _, err := a.sessionKey("", q.Input.SessionKey)
	if err != nil {
		return explain.Context{}, err
	}
	if !q.Next {
		if report, err := a.lastContext(ctx, key); !errors.Is(err, store.ErrNotFound) && !errors.Is(err, explain.ErrNoRequest) {
			return report, err
		}
	}
	preview, err := a.Preview(ctx, q.Input)
	if err != nil {
		return explain.Context{}, err
	}
	report, err := explain.Measure(explain.Request{Request: preview.Request, Prompt: preview.Prompt}, llm.Usage{})
	report.SessionKey, report.Notices = key, append(report.Notices, preview.Notices...)
	return report, err
}

func (a *App) lastContext(ctx context.Context, key string) (explain.Context, error) {
	record, err := a.store.LastRunRecord(ctx, key)
	if err != nil {
		return explain.Context{}, err
	}
	if now, err := a.store.Session(ctx, key); err != nil || now.ID != record.Session.ID {
		return explain.Context{}, errors.Join(err, store.ErrNotFound)
	}
	return a.measure(ctx, record, 0)
}

// RunContext measures one request of a run, or else the last one of its conversation.
func (a *App) RunContext(ctx context.Context, q RunQuery) (explain.Context, error) {
	record, err := a.record(ctx, q)
	if err != nil {
		return explain.Context{}, err
	}
	report, err := a.measure(ctx, record, q.Request)
	if errors.Is(err, explain.ErrNoRequest) {
		err = notFound("%w", err)
	}
	return report, err
}

func (a *App) measure(ctx context.Context, record store.RunRecord, n int) (explain.Context, error) {
	for i, call := range slices.Backward(record.ModelCalls) {
		if n == 0 && call.Purpose == "" {
			n = i + 1
		}
	}
	req, err := explain.Rebuild(ctx, a.store, record, n)
	if err != nil {
		return explain.Context{}, err
	}
	report, err := explain.Measure(req, record.ModelCalls[n-1].Usage)
	report.SessionKey, report.RunID, report.Request = record.Input.SessionKey, record.ID, n
	return report, err
}

// Runs lists the latest runs, newest first.
func (a *App) Runs(ctx context.Context, filter store.RunFilter) (explain.Runs, error) {
	runs, err := explain.List(ctx, a.store, filter)
	return masked(a.Secrets, runs, err)
}

// Preview returns what a run of in would start with, and asks no model.
func (a *App) Preview(ctx context.Context, in work.Input) (attempt.Preview, error) {
	agent, session, err := a.suppose(ctx, &in)
	if err != nil {
		return attempt.Preview{}, err
	}
	return a.builtin.Preview(ctx, a.Snapshot(), agent, session, in)
}

// suppose checks an input that will not be sent, and finds who would run it and where.
func (a *App) suppose(ctx context.Context, in *work.Input) (agent config.Agent, session store.Session, err error) {
	if in.SessionKey, agent, err = a.sessionKey("", in.SessionKey); err != nil {
		return agent, session, err
	}
	if in.Options.PromptMode, err = work.ParsePromptMode(string(in.Options.PromptMode)); err != nil {
		return agent, session, invalid("%w", err)
	}
	session, err = a.store.Session(ctx, in.SessionKey)
	session.Key = in.SessionKey
	return agent, session, ignoreNotFound(err)
}

func (a *App) contextCommand(ctx context.Context, in work.Input, args string) (answer, error) {
	report, err := a.Context(ctx, ContextQuery{Input: in, Next: args == "next"})
	if err != nil {
		return answer{}, err
	}
	return say("```\n%s\n```", report)
}

func (a *App) explainCommand(ctx context.Context, in work.Input, runID string) (answer, error) {
	run, err := a.Explain(ctx, RunQuery{RunID: runID, SessionKey: in.SessionKey})
	if err != nil {
		return answer{}, err
	}
	return say("```\n%s\n```", run)
}
