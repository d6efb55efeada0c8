package gateway

import (
	"cmp"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"chela/internal/app"
	"chela/internal/core/work"
	"chela/internal/store"
)

const (
	sessionScope    = "per-sender"
	defaultSessions = 100
)

// sessionParams name a session. The sessions.* methods say key, and the chat.* ones sessionKey.
type sessionParams struct {
	Key        string `json:"key"`
	SessionKey string `json:"sessionKey"`
	AgentID    string `json:"agentId"`
}

// keyOf returns the whole key. A missing one is refused, lest it be taken for the main session's.
func (s *Server) keyOf(r *request, p sessionParams) (string, error) {
	name := strings.TrimSpace(cmp.Or(p.Key, p.SessionKey))
	if name == "" && strings.HasPrefix(r.Method, "chat.") {
		return "", r.missing("sessionKey")
	} else if name == "" {
		return "", r.missing("key")
	}
	address, err := s.app.Resolve(s.life, app.Address{Agent: p.AgentID, SessionKey: name})
	if err != nil && p.AgentID == "" {
		if session, unknown := s.app.Session(s.life, strings.ToLower(name)); unknown == nil { // its agent has left the config
			return session.Key, nil
		}
	}
	return address.SessionKey, err
}

// sessionView is what the rows of sessions are made with.
type sessionView struct {
	agents  map[string]app.AgentStatus // "" is the default agent
	running map[string]string
}

func (s *Server) sessionView(r *request) sessionView {
	view := sessionView{agents: map[string]app.AgentStatus{}, running: s.hub.running()}
	for _, agent := range s.app.Agents(r.ctx) {
		if view.agents[agent.ID] = agent; agent.Default {
			view.agents[""] = agent
		}
	}
	return view
}

func (v sessionView) defaults(agentID string) object {
	agent := v.agents[agentID]
	return object{"modelProvider": agent.Provider, "model": agent.Model, "contextTokens": agent.ContextWindow}
}

// sessionRow is a session in the protocol's words.
type sessionRow struct {
	Key           string `json:"key"`
	SessionID     string `json:"sessionId"`
	AgentID       string `json:"agentId"`
	Kind          string `json:"kind"`
	Label         string `json:"label,omitempty"`
	DisplayName   string `json:"displayName,omitempty"`
	DerivedTitle  string `json:"derivedTitle,omitempty"`
	UpdatedAt     int64  `json:"updatedAt"`
	Status        string `json:"status"`
	Archived      bool   `json:"archived"`
	ModelProvider string `json:"modelProvider,omitempty"`
	Model         string `json:"model,omitempty"`
	ThinkingLevel string `json:"thinkingLevel,omitempty"`
	QueueMode     string `json:"queueMode,omitempty"`
	InputTokens   int    `json:"inputTokens"`
	OutputTokens  int    `json:"outputTokens"`
	TotalTokens   int    `json:"totalTokens"`             // in the context now
	ContextTokens int    `json:"contextTokens,omitempty"` // the window, where it is known
}

func (v sessionView) row(session store.Session) sessionRow {
	settings, agent := session.Settings, v.agents[work.AgentOf(session.Key)]
	row := sessionRow{
		Key: session.Key, SessionID: session.ID, AgentID: work.AgentOf(session.Key), Kind: "direct", Status: "done",
		Label: settings.Label, DisplayName: settings.Label, DerivedTitle: session.Title,
		UpdatedAt: session.UpdatedAt.UnixMilli(), Archived: session.Archived(),
		ModelProvider: agent.Provider, Model: agent.Model, ContextTokens: agent.ContextWindow,
		ThinkingLevel: string(settings.Thinking), QueueMode: string(settings.Queue),
		InputTokens: session.InputTokens, OutputTokens: session.OutputTokens, TotalTokens: session.ContextTokens,
	}
	if provider, model, chosen := strings.Cut(settings.Model, "/"); chosen && (provider != agent.Provider || model != agent.Model) {
		row.ModelProvider, row.Model, row.ContextTokens = provider, model, 0
	}
	if work.ChatType(session.Key) != "direct" {
		row.Kind = "group"
	}
	if v.running[session.Key] != "" {
		row.Status = "running"
	}
	return row
}

func (v sessionView) rows(sessions []store.Session) []sessionRow {
	rows := make([]sessionRow, len(sessions))
	for i, session := range sessions {
		rows[i] = v.row(session)
	}
	return rows
}

type listParams struct {
	AgentID         string `json:"agentId"`
	Limit           int    `json:"limit"`
	Offset          int    `json:"offset"`
	ActiveMinutes   int    `json:"activeMinutes"`
	IncludeArchived bool   `json:"includeArchived"`
}

func (s *Server) sessionsList(r *request, p listParams) (any, error) {
	if p.Limit < 0 || p.Offset < 0 || p.ActiveMinutes < 0 {
		return nil, badRequest("invalid sessions.list params: limit, offset and activeMinutes cannot be negative")
	}
	filter := store.SessionFilter{Agent: strings.ToLower(p.AgentID), Limit: cmp.Or(p.Limit, defaultSessions), Offset: p.Offset, Archived: p.IncludeArchived}
	if p.ActiveMinutes > 0 {
		filter.Since = time.Now().Add(-time.Duration(min(p.ActiveMinutes, 1<<26)) * time.Minute)
	}
	page, err := s.app.Sessions(r.ctx, filter)
	if err != nil {
		return nil, err
	}
	view, next := s.sessionView(r), p.Offset+len(page.Sessions)
	payload := object{
		"ts": time.Now().UnixMilli(), "path": page.Path, "defaults": view.defaults(filter.Agent), "sessions": view.rows(page.Sessions),
		"count": len(page.Sessions), "totalCount": page.Total, "hasMore": next < page.Total, "nextOffset": nil,
	}
	if next < page.Total {
		payload["nextOffset"] = next
	}
	return payload, nil
}

func (s *Server) sessionsDescribe(r *request, p sessionParams) (any, error) {
	key, err := s.keyOf(r, p)
	if err != nil {
		return nil, err
	}
	session, err := s.app.Session(r.ctx, key)
	if errors.Is(err, store.ErrNotFound) {
		return object{"session": nil}, nil
	} else if err != nil {
		return nil, err
	}
	return object{"session": s.sessionView(r).row(session)}, nil
}

func (s *Server) sessionsSubscribe(on bool) func(*request) (any, error) {
	return func(r *request) (any, error) {
		r.conn.requests.watching.Store(on)
		return object{"subscribed": on}, nil
	}
}

// setting is a field of a patch. Its value is nil if the field is absent, and "" if it is null.
type setting struct{ value *string }

func (s *setting) UnmarshalJSON(data []byte) error {
	s.value = new(string)
	return json.Unmarshal(data, s.value)
}

type patchParams struct {
	sessionParams
	Label    setting `json:"label"`
	Model    setting `json:"model"`
	Thinking setting `json:"thinkingLevel"`
	Queue    setting `json:"queueMode"`
	Archived *bool   `json:"archived"`
}

func (s *Server) sessionsPatch(r *request, p patchParams) (any, error) {
	key, err := s.keyOf(r, p.sessionParams)
	if err != nil {
		return nil, err
	}
	session, err := s.app.Patch(s.life, key, app.Patch{Label: p.Label.value, Model: p.Model.value, Thinking: p.Thinking.value, Queue: p.Queue.value})
	if err == nil && p.Archived != nil {
		session, err = s.app.Change(s.life, key, archiving(*p.Archived))
	}
	if err != nil {
		return nil, err
	}
	s.hub.sessionChanged(key, "patch")
	return s.changed(r, session), nil
}

func archiving(archived bool) app.Action {
	if archived {
		return app.Archive
	}
	return app.Unarchive
}

func (s *Server) changed(r *request, session store.Session) object {
	r.pass()
	row := s.sessionView(r).row(session)
	return object{"ok": true, "key": session.Key, "entry": row, "resolved": object{"modelProvider": row.ModelProvider, "model": row.Model}}
}

func (s *Server) change(key string, action app.Action) (store.Session, error) {
	session, err := s.app.Change(s.life, key, action)
	if err == nil {
		s.hub.sessionChanged(key, string(action))
	}
	return session, err
}

func (s *Server) changeNamed(r *request, p sessionParams, action app.Action) (any, error) {
	key, err := s.keyOf(r, p)
	if err != nil {
		return nil, err
	}
	session, err := s.change(key, action)
	if errors.Is(err, store.ErrNotFound) {
		return nil, badRequest("there is no session %q; sessions.list shows those that there are", key)
	} else if err != nil {
		return nil, err
	}
	return s.changed(r, session), nil
}

func (s *Server) sessionsReset(r *request, p sessionParams) (any, error) {
	return s.changeNamed(r, p, app.Reset)
}

type archiveParams struct {
	sessionParams
	Undo bool `json:"undo"`
}

func (s *Server) sessionsArchive(r *request, p archiveParams) (any, error) {
	return s.changeNamed(r, p.sessionParams, archiving(!p.Undo))
}

func (s *Server) sessionsDelete(r *request, p sessionParams) (any, error) {
	key, err := s.keyOf(r, p)
	if err != nil {
		return nil, err
	}
	if _, err = s.change(key, app.Delete); err != nil && !errors.Is(err, store.ErrNotFound) {
		return nil, err
	}
	return object{"ok": true, "key": key, "deleted": err == nil, "archived": []string{}}, nil
}

func (s *Server) sessionsCompact(r *request, p sessionParams) (any, error) {
	key, err := s.keyOf(r, p)
	if err != nil {
		return nil, err
	}
	if _, err := s.app.Session(s.life, key); errors.Is(err, store.ErrNotFound) {
		return object{"ok": true, "key": key, "compacted": false, "reason": "There is no such session."}, nil
	}
	receipt, err := s.app.Send(s.life, work.Input{SessionKey: key, From: r.conn.sender(), Compact: true, Mode: work.Followup})
	if err != nil {
		return nil, err
	}
	r.pass()
	switch o, err := s.app.Wait(r.ctx, receipt.ID); {
	case err != nil:
		return nil, err
	case o.Status != work.OK:
		return runResult(receipt.ID, o)
	case o.Compaction == nil:
		return object{"ok": true, "key": key, "compacted": false, "reason": o.Reply}, nil
	default:
		return object{"ok": true, "key": key, "compacted": true, "result": o.Compaction}, nil
	}
}
