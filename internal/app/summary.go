package app

import (
	"cmp"
	"context"
	"strings"

	"chela/internal/api"
	"chela/internal/core/llm"
	"chela/internal/core/work"
	"chela/internal/engine/runner"
	"chela/internal/store"
)

// Summary describes the input's session, given the input's options.
func (s *Sessions) Summary(ctx context.Context, in work.Input) (api.SessionSummary, error) {
	key, agent, err := s.sessionKey("", in.SessionKey)
	if err != nil {
		return api.SessionSummary{}, err
	}
	in.SessionKey = key
	v, err := s.nextTurn(ctx, in)
	g := api.SessionSummary{Session: maskSession(s.Secrets, v.Session), Workspace: cmp.Or(in.Options.Workspace, agent.Workspace)}
	if err == nil && v.noModel == nil {
		g.Model, g.ContextWindow, g.TextOnly = v.model.Ref(), v.model.ContextWindow, !v.model.Images
	}
	return g, err
}

// turnSettings are the settings in force for a session's next turn.
type turnSettings struct {
	store.Session
	model    llm.Model
	noModel  error
	thinking llm.ThinkingLevel
	queue    work.QueueMode
}

func (s *Sessions) nextTurn(ctx context.Context, in work.Input) (v turnSettings, err error) {
	if v.Session, err = s.store.Session(ctx, in.SessionKey); store.IgnoreNotFound(err) != nil {
		return v, err
	}
	_, agent, err := s.sessionKey("", in.SessionKey)
	if err != nil {
		return v, err
	}
	route, noModel := s.Snapshot().Models.Resolve(ctx, agent, cmp.Or(in.Options.Model, v.Settings.Model))
	v.model, v.noModel = route.Model, noModel
	v.thinking = cmp.Or(in.Options.Thinking, v.Settings.Thinking, llm.ThinkingLevel(agent.ThinkingDefault), "the model's default")
	v.queue = runner.QueueMode(s.Config().Messages.Queue, v.Settings, in.From.Channel)
	return v, nil
}

// applySetting changes one of a session's settings unless value is empty, and returns the settings for the next turn.
func (s *Sessions) applySetting(ctx context.Context, in work.Input, value string, patch func(*string) Patch) (turnSettings, error) {
	if value != "" {
		if strings.EqualFold(value, "default") || strings.EqualFold(value, "reset") {
			value = ""
		}
		if _, err := s.Patch(ctx, in.SessionKey, patch(&value)); err != nil {
			return turnSettings{}, err
		}
	}
	return s.nextTurn(ctx, in)
}
