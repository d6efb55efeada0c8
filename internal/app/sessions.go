package app

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"chela/internal/config"
	"chela/internal/core/llm"
	"chela/internal/core/transcript"
	"chela/internal/core/work"
	"chela/internal/store"
)

// Address is how a client names a session. Any part may be missing.
type Address struct {
	Agent      string `json:"agent,omitempty"`
	SessionKey string `json:"sessionKey,omitempty"`
	SessionID  string `json:"sessionId,omitempty"`
}

// Resolve completes an address. The id of a transcript that exists wins; then the key; then a new
// id, which names a session of its own; then the agent's main session.
func (a *App) Resolve(ctx context.Context, address Address) (Address, error) {
	name := address.SessionKey
	if id := address.SessionID; id != "" {
		if err := work.CheckName(id); err != nil {
			return address, invalid("the session id cannot be used: %w", err)
		}
		switch session, err := a.store.Transcript(ctx, id); {
		case err == nil && (address.Agent == "" || strings.EqualFold(address.Agent, work.AgentOf(session.Key))):
			name = session.Key
		case err != nil && !errors.Is(err, store.ErrNotFound):
			return address, err
		case work.AgentOf(id) != "":
			name, address.SessionID = cmp.Or(name, id), ""
		default:
			name = cmp.Or(name, "explicit:"+id)
		}
	}
	key, agent, err := a.sessionKey(address.Agent, name)
	address.SessionKey, address.Agent = key, agent.ID
	return address, err
}

// sessionKey makes a whole key of a name, and finds the agent that it belongs to.
func (a *App) sessionKey(agentID, name string) (string, config.Agent, error) {
	cfg, name := a.Config(), strings.ToLower(strings.TrimSpace(name))
	named := work.AgentOf(name)
	if named != "" && agentID != "" && !strings.EqualFold(named, agentID) {
		return "", config.Agent{}, invalid("the session %q does not belong to the agent %q", name, agentID)
	}
	agent, err := cfg.Agent(cmp.Or(named, agentID))
	if err != nil {
		return "", agent, invalid("%w", err)
	}
	if name = work.NameOf(name); name == "" || name == "main" {
		name = cfg.Session.MainKey
	}
	key := work.SessionKey(agent.ID, "") + strings.ToLower(name)
	if err := work.CheckName(key); err != nil {
		return "", agent, invalid("the session key cannot be used: %w", err)
	}
	return key, agent, nil
}

// Session returns the session at a whole key, or store.ErrNotFound.
func (a *App) Session(ctx context.Context, key string) (store.Session, error) {
	session, err := a.store.Session(ctx, key)
	return a.shown(session), err
}

// IDPrefix in front of a name makes Find take it as a transcript's id even if a session has that name.
const IDPrefix = "id:"

// Find returns the session that a person means by name: a key, the end of one, or a transcript's id.
func (a *App) Find(ctx context.Context, agentID, name string) (store.Session, error) {
	keys := []string{strings.ToLower(name)} // as it stands, since its agent may have left the config
	for _, guess := range []string{name, "explicit:" + name} {
		if key, _, err := a.sessionKey(agentID, guess); err == nil {
			keys = append(keys, key)
		}
	}
	for _, key := range keys {
		if session, err := a.store.Session(ctx, key); !errors.Is(err, store.ErrNotFound) {
			return a.shown(session), err
		}
	}
	session, err := a.store.Transcript(ctx, strings.TrimPrefix(name, IDPrefix))
	if errors.Is(err, store.ErrNotFound) {
		err = notFound("there is no session %q; `chela sessions list` shows those that there are", name)
	}
	return a.shown(session), err
}

// Page is some of the sessions that match a filter.
type Page struct {
	Sessions []store.Session `json:"sessions"`
	Total    int             `json:"total"`
	Path     string          `json:"path"` // of the database
}

// Sessions lists sessions, the most recently used first.
func (a *App) Sessions(ctx context.Context, filter store.SessionFilter) (Page, error) {
	sessions, total, err := a.store.Sessions(ctx, filter)
	for i := range sessions {
		sessions[i] = a.shown(sessions[i])
	}
	return Page{Sessions: sessions, Total: total, Path: a.store.Path()}, err
}

// Entries returns a transcript's entries from place from up to but not including to. The first is 1.
func (a *App) Entries(ctx context.Context, sessionID string, from, to int64) ([]transcript.Entry, error) {
	session, err := a.store.Transcript(ctx, sessionID)
	if err != nil {
		return nil, err
	}
	entries, err := a.store.Entries(ctx, session, from, to)
	return transcript.Mask(entries, a.Secrets), err
}

// Action is something that can be done to a whole session.
type Action string

// The actions. All but Unarchive stop the session's run and its commands.
const (
	Reset     Action = "reset"
	Archive   Action = "archive"
	Unarchive Action = "unarchive"
	Delete    Action = "delete"
)

// Change applies an action to the session at a whole key. Only Reset makes one that does not exist.
func (a *App) Change(ctx context.Context, key string, action Action) (store.Session, error) {
	switch action {
	case Unarchive:
		return a.store.Unarchive(ctx, key)
	case Reset:
		return a.change(ctx, key, a.store.Reset)
	case Archive:
		return a.change(ctx, key, a.store.Archive)
	case Delete:
		session, err := a.change(ctx, key, a.store.Delete)
		if err == nil {
			_ = a.builtin.Memory.Forget(ctx, key) // if this fails, the next search does it
		}
		return session, err
	default:
		return store.Session{}, invalid("unknown action %q", action)
	}
}

func (a *App) change(ctx context.Context, key string, apply func(context.Context, string) (store.Changed, error)) (store.Session, error) {
	if work.AgentOf(key) == "" {
		return store.Session{}, invalid("%q is not a whole session key", key)
	}
	changed, err := a.runner.Change(ctx, key, apply)
	if err == nil {
		a.processes.EndSession(key)
	}
	return changed.Session, err
}

// Import is a conversation to be stored as a session.
type Import struct {
	SessionKey string             `json:"sessionKey"`
	SessionID  string             `json:"sessionId,omitempty"` // kept if it is free
	Entries    []transcript.Entry `json:"entries"`
	Replace    bool               `json:"replace,omitempty"` // a conversation that the session has
}

// Import stores a conversation, all of it or none.
func (a *App) Import(ctx context.Context, request Import) (store.Session, error) {
	key, _, err := a.sessionKey("", request.SessionKey)
	if err != nil {
		return store.Session{}, err
	}
	for i := range request.Entries {
		request.Entries[i] = a.cleanEntry(request.Entries[i])
	}
	return a.change(ctx, key, func(ctx context.Context, key string) (store.Changed, error) {
		return a.store.Import(ctx, key, request.SessionID, request.Entries, request.Replace)
	})
}

// Patch changes some of a session's settings. Nil leaves one as it is, and "" returns it to the config's.
type Patch struct{ Label, Model, Thinking, Queue *string }

// Patch checks and applies a patch, and makes the session if it is new.
func (a *App) Patch(ctx context.Context, sessionKey string, p Patch) (store.Session, error) {
	key, agent, err := a.sessionKey("", sessionKey)
	if err != nil {
		return store.Session{}, err
	}
	var to store.Settings
	if p.Model != nil && *p.Model != "" {
		route, err := a.Snapshot().Models.Resolve(ctx, agent, *p.Model)
		if err != nil {
			return store.Session{}, invalid("%w", err)
		}
		to.Model = route.Model.Ref()
	}
	if p.Thinking != nil {
		to.Thinking, err = llm.ParseThinking(*p.Thinking)
	}
	if err == nil && p.Queue != nil && *p.Queue != "" {
		to.Queue, err = work.ParseQueueMode(*p.Queue)
	}
	if err != nil {
		return store.Session{}, invalid("%w", err)
	}
	return a.store.UpdateSettings(ctx, key, func(s *store.Settings) {
		if p.Label != nil {
			s.Label = a.Secrets.Mask(*p.Label)
		}
		if p.Model != nil {
			s.Model = to.Model
		}
		if p.Thinking != nil {
			s.Thinking = to.Thinking
		}
		if p.Queue != nil {
			s.Queue = to.Queue
		}
	})
}

// SessionKey returns the whole key of an agent's session. With no name it is the main one.
func (a *App) SessionKey(agentID, name string) (string, error) {
	key, _, err := a.sessionKey(agentID, name)
	return key, err
}

// ImportPart stores some of a conversation that another program wrote, without its secrets.
func (a *App) ImportPart(ctx context.Context, part store.ImportBatch) error {
	for i := range part.Entries {
		part.Entries[i] = a.cleanEntry(part.Entries[i])
	}
	return a.store.ImportBatch(ctx, part)
}
