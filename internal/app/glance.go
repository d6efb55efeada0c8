package app

import (
	"cmp"
	"context"

	"chela/internal/core/llm"
	"chela/internal/core/work"
	"chela/internal/engine/runner"
	"chela/internal/store"
)

// Glance is what a status line says of a session.
type Glance struct {
	Session       store.Session `json:"session"`         // zero if it is new
	Model         string        `json:"model,omitempty"` // of its next turn, as provider/model
	ContextWindow int           `json:"contextWindow,omitempty"`
	Workspace     string        `json:"workspace"`
}

// Glance looks at the session of in, with in's options.
func (a *App) Glance(ctx context.Context, in work.Input) (Glance, error) {
	key, agent, err := a.sessionKey("", in.SessionKey)
	if err != nil {
		return Glance{}, err
	}
	in.SessionKey = key
	v, err := a.view(ctx, in)
	g := Glance{Session: a.shown(v.Session), Workspace: cmp.Or(in.Options.Workspace, agent.Workspace)}
	if err == nil && v.noModel == nil {
		g.Model, g.ContextWindow = v.model.Ref(), v.model.ContextWindow
	}
	return g, err
}

// view is what is in force for a session's next turn.
type view struct {
	store.Session
	model    llm.Model
	noModel  error
	thinking llm.ThinkingLevel
	queue    work.QueueMode
}

func (a *App) view(ctx context.Context, in work.Input) (v view, err error) {
	if v.Session, err = a.store.Session(ctx, in.SessionKey); ignoreNotFound(err) != nil {
		return v, err
	}
	_, agent, err := a.sessionKey("", in.SessionKey)
	if err != nil {
		return v, err
	}
	route, noModel := a.Snapshot().Models.Resolve(ctx, agent, cmp.Or(in.Options.Model, v.Settings.Model))
	v.model, v.noModel = route.Model, noModel
	v.thinking = cmp.Or(in.Options.Thinking, v.Settings.Thinking, llm.ThinkingLevel(agent.ThinkingDefault), "the model's default")
	v.queue = runner.QueueMode(a.Config().Messages.Queue, v.Settings, in.From.Channel)
	return v, nil
}
