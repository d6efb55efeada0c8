package app

import (
	"cmp"
	"context"

	"chela/internal/store"
	"chela/internal/work"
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
	v, err := a.view(ctx, in, "", nil)
	g := Glance{Session: v.Session, Workspace: cmp.Or(in.Options.Workspace, agent.Workspace)}
	if err == nil && v.noModel == nil {
		g.Model, g.ContextWindow = v.model.Ref(), v.model.ContextWindow
	}
	return g, err
}
