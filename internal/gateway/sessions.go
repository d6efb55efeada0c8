package gateway

import (
	"cmp"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"chela/internal/api"
	"chela/internal/app"
	"chela/internal/core/work"
	"chela/internal/store"
)

const (
	sessionScope    = "per-sender"
	defaultSessions = 100
)

// sessionParams name a session. The sessions.* methods use key, and the chat.* methods use sessionKey.
type sessionParams struct {
	Key        string `json:"key"`
	SessionKey string `json:"sessionKey"`
	AgentID    string `json:"agentId"`
}

// withSession is withParams for a method that acts on one session. It also gives the handler that session's full key.
func withSession[P any](handle func(r *request, key string, p P) (any, error)) func(*request) (any, error) {
	return withParams(func(r *request, p P) (any, error) {
		key, err := sessionKeyOf(r)
		if err != nil {
			return nil, err
		}
		return handle(r, key, p)
	})
}

// sessionKeyOf returns the full key of the session that a request names. A request that names none is refused, so
// that it cannot act on the main session by accident.
func sessionKeyOf(r *request) (string, error) {
	var p sessionParams
	if err := r.decode(&p); err != nil {
		return "", err
	}
	name := strings.TrimSpace(cmp.Or(p.Key, p.SessionKey))
	if name == "" && strings.HasPrefix(r.Method, "chat.") {
		return "", r.missing("sessionKey")
	} else if name == "" {
		return "", r.missing("key")
	}
	address, err := r.app.Sessions.Resolve(r.serverCtx, api.Address{Agent: p.AgentID, SessionKey: name})
	if err != nil && p.AgentID == "" {
		if session, err := r.app.Sessions.Get(r.serverCtx, strings.ToLower(name)); err == nil { // The session's agent was removed from the config.
			return session.Key, nil
		}
	}
	return address.SessionKey, err
}

// sessionView holds the agents and running runs that are needed to build a sessionRow.
type sessionView struct {
	agents  map[string]api.AgentStatus // "" is the default agent
	running map[string]string
}

func newSessionView(r *request) sessionView {
	view := sessionView{agents: map[string]api.AgentStatus{}, running: r.hub.runningRuns()}
	for _, agent := range r.app.Reports.Agents(r.ctx) {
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

// sessionRow is a session as the protocol describes it.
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
	TotalTokens   int    `json:"totalTokens"`             // The tokens that are in the context now.
	ContextTokens int    `json:"contextTokens,omitempty"` // The size of the context window, if it is known.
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

func sessionsList(r *request, p listParams) (any, error) {
	if p.Limit < 0 || p.Offset < 0 || p.ActiveMinutes < 0 {
		return nil, badRequest("invalid sessions.list params: limit, offset and activeMinutes cannot be negative")
	}
	filter := store.SessionFilter{Agent: strings.ToLower(p.AgentID), Limit: cmp.Or(p.Limit, defaultSessions), Offset: p.Offset, Archived: p.IncludeArchived}
	if p.ActiveMinutes > 0 {
		filter.Since = time.Now().Add(-time.Duration(min(p.ActiveMinutes, 1<<26)) * time.Minute)
	}
	page, err := r.app.Sessions.List(r.ctx, filter)
	if err != nil {
		return nil, err
	}
	view, next := newSessionView(r), p.Offset+len(page.Sessions)
	payload := object{
		"ts": time.Now().UnixMilli(), "path": page.Path, "defaults": view.defaults(filter.Agent), "sessions": view.rows(page.Sessions),
		"count": len(page.Sessions), "totalCount": page.Total, "hasMore": next < page.Total, "nextOffset": nil,
	}
	if next < page.Total {
		payload["nextOffset"] = next
	}
	return payload, nil
}

func sessionsDescribe(r *request, key string, _ struct{}) (any, error) {
	session, err := r.app.Sessions.Get(r.ctx, key)
	if errors.Is(err, store.ErrNotFound) {
		return object{"session": nil}, nil
	} else if err != nil {
		return nil, err
	}
	return object{"session": newSessionView(r).row(session)}, nil
}

func sessionsSubscribe(on bool) func(*request) (any, error) {
	return func(r *request) (any, error) {
		r.conn.subscribed.Store(on)
		return object{"subscribed": on}, nil
	}
}

// patchField is a field of a patch. Its value is nil if the field is absent, and "" if it is null.
type patchField struct{ value *string }

func (s *patchField) UnmarshalJSON(data []byte) error {
	s.value = new(string)
	return json.Unmarshal(data, s.value)
}

type patchParams struct {
	Label    patchField `json:"label"`
	Model    patchField `json:"model"`
	Thinking patchField `json:"thinkingLevel"`
	Queue    patchField `json:"queueMode"`
	Archived *bool      `json:"archived"`
}

func sessionsPatch(r *request, key string, p patchParams) (any, error) {
	session, err := r.app.Sessions.Patch(r.serverCtx, key, app.Patch{Label: p.Label.value, Model: p.Model.value, Thinking: p.Thinking.value, Queue: p.Queue.value})
	if err == nil && p.Archived != nil {
		var changed api.ChangedSession
		changed, err = r.app.Sessions.Change(r.serverCtx, api.ChangeRequest{SessionKey: key, Action: archiveAction(*p.Archived)})
		session = changed.Session
	}
	if err != nil {
		return nil, err
	}
	r.hub.sessionChanged(key, "patch")
	return sessionChangeResult(r, session), nil
}

func archiveAction(archived bool) api.Action {
	if archived {
		return api.Archive
	}
	return api.Unarchive
}

func sessionChangeResult(r *request, session store.Session) object {
	r.startNext()
	row := newSessionView(r).row(session)
	return object{"ok": true, "key": session.Key, "entry": row, "resolved": object{"modelProvider": row.ModelProvider, "model": row.Model}}
}

func changeSession(r *request, change api.ChangeRequest) (api.ChangedSession, error) {
	session, err := r.app.Sessions.Change(r.serverCtx, change)
	if err == nil {
		r.hub.sessionChanged(change.SessionKey, string(change.Action))
	}
	return session, err
}

func deleteEarlier(r *request, which api.ConversationID) (store.Session, error) {
	session, err := r.app.Sessions.DeleteEarlier(r.serverCtx, which)
	if err == nil {
		r.hub.sessionChanged(session.Key, "patch") // A client would take "delete" for the end of the whole session.
	}
	return session, err
}

func changeAndDescribe(r *request, key string, action api.Action) (any, error) {
	session, err := changeSession(r, api.ChangeRequest{SessionKey: key, Action: action})
	if errors.Is(err, store.ErrNotFound) {
		return nil, badRequest("there is no session %q; sessions.list shows those that there are", key)
	} else if err != nil {
		return nil, err
	}
	return withEndedJobs(sessionChangeResult(r, session.Session), session), nil
}

func withEndedJobs(result object, changed api.ChangedSession) object {
	if len(changed.EndedJobs) > 0 {
		result["endedJobs"] = changed.EndedJobs
	}
	return result
}

func sessionsReset(r *request, key string, _ struct{}) (any, error) {
	return changeAndDescribe(r, key, api.Reset)
}

func sessionsArchive(r *request, key string, p struct{ Undo bool }) (any, error) {
	return changeAndDescribe(r, key, archiveAction(!p.Undo))
}

func sessionsDelete(r *request, key string, _ struct{}) (any, error) {
	changed, err := changeSession(r, api.ChangeRequest{SessionKey: key, Action: api.Delete})
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return nil, err
	}
	return withEndedJobs(object{"ok": true, "key": key, "deleted": err == nil, "archived": []string{}}, changed), nil
}

func sessionsCompact(r *request, key string, _ struct{}) (any, error) {
	if _, err := r.app.Sessions.Get(r.serverCtx, key); errors.Is(err, store.ErrNotFound) {
		return object{"ok": true, "key": key, "compacted": false, "reason": "There is no such session."}, nil
	}
	receipt, err := r.app.Turns.Send(r.serverCtx, work.Input{SessionKey: key, From: r.conn.sender(), Compact: true, Mode: work.Followup})
	if err != nil {
		return nil, err
	}
	r.startNext()
	switch o, err := r.app.Turns.Wait(r.ctx, receipt.ID); {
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
