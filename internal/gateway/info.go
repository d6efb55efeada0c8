package gateway

import (
	"cmp"
	"net"
	"os"
	"runtime"
	"time"

	"chela/internal/api"
	"chela/internal/api/protocol"
	"chela/internal/base/version"
	"chela/internal/core/work"
	"chela/internal/gateway/logfile"
	"chela/internal/store"
)

const recentSessions = 5

func (s *Server) describe() protocol.Gateway {
	return protocol.Gateway{
		Version: version.Number, PID: os.Getpid(), Address: s.listener.Addr().String(), Auth: s.credential.Load().mode,
		UptimeMs: s.uptimeMs(), Clients: len(s.hub.clients()), Draining: s.app.Turns.Draining(), Config: *s.configState.Load(),
		Reach: s.reach.status(s.app.Config().Gateway.PublicOrigin, s.listener.Addr().(*net.TCPAddr)),
	}
}

// gatewayHealth reports on the gateway without contacting any model server, so it is fast even if one is down.
func gatewayHealth(r *request) (any, error) {
	began, cfg := time.Now(), r.app.Config()
	payload := object{"ok": true, "ts": began.UnixMilli(), "gateway": r.server.describe()}
	if err := addChannels(r, payload); err != nil {
		return nil, err
	}
	var agents []object
	for _, agent := range cfg.AllAgents() {
		id := agent.ID
		page, err := r.app.Sessions.List(r.ctx, store.SessionFilter{Agent: id, Limit: recentSessions})
		if err != nil {
			return nil, err
		}
		recent := []object{}
		for _, session := range page.Sessions {
			if r.conn.scopes.Allow(api.Read) {
				recent = append(recent, object{"key": session.Key, "updatedAt": session.UpdatedAt.UnixMilli(), "age": began.Sub(session.UpdatedAt).Milliseconds()})
			}
		}
		sessions := object{"path": page.Path, "count": page.Total, "recent": recent}
		agents = append(agents, object{"agentId": id, "isDefault": agent.Default, "heartbeat": heartbeatOf(cfg, id), "sessions": sessions})
		if agent.Default {
			payload["defaultAgentId"], payload["sessions"] = id, sessions
			payload["heartbeatSeconds"] = int(agent.Heartbeat.Every.Value().Seconds())
		}
	}
	payload["agents"], payload["durationMs"] = agents, time.Since(began).Milliseconds()
	return payload, nil
}

func gatewayStatus(r *request) (any, error) {
	status, err := r.app.Reports.Status(r.ctx, struct{}{})
	if err != nil {
		return nil, err
	}
	page, err := r.app.Sessions.List(r.ctx, store.SessionFilter{Limit: recentSessions})
	if err != nil {
		return nil, err
	}
	view := newSessionView(r)
	var heartbeats []object
	for _, agent := range status.Agents {
		heartbeats = append(heartbeats, heartbeatOf(r.app.Config(), agent.ID))
	}
	return object{
		"runtimeVersion": version.Number, "gateway": r.server.describe(), "chela": status,
		"heartbeat":      object{"defaultAgentId": view.agents[""].ID, "agents": heartbeats},
		"channelSummary": []string{}, "queuedSystemEvents": []string{},
		"sessions": object{"paths": []string{page.Path}, "count": page.Total, "defaults": view.defaults(""), "recent": view.rows(page.Sessions), "byAgent": []any{}},
	}, nil
}

func gatewayPresence() object {
	host, _ := os.Hostname()
	return object{"host": host, "version": version.Number, "platform": runtime.GOOS, "mode": "gateway", "reason": "self",
		"ts": time.Now().UnixMilli(), "text": "chela gateway on " + host}
}

func presence(r *request) (any, error) {
	present := []object{gatewayPresence()}
	for _, c := range r.hub.clients() {
		present = append(present, object{"host": c.peer.ID, "version": c.peer.Version, "platform": c.peer.Platform, "mode": c.peer.Mode,
			"reason": "connect", "ts": c.connectedAt.UnixMilli(), "text": c.peer.ID + " from " + c.remote})
	}
	return present, nil
}

func logsTail(r *request, p protocol.LogsTail) (any, error) {
	return logfile.Tail(logfile.Path(r.app.Config().Paths.State), p.Cursor, cmp.Or(p.Limit, 200))
}

func agentsList(r *request) (any, error) {
	payload := object{"mainKey": r.app.Config().Session.MainKey, "scope": sessionScope}
	var agents []object
	for _, agent := range r.app.Reports.Agents(r.ctx) {
		row := object{"id": agent.ID, "workspace": agent.Workspace}
		if agent.Name != "" {
			row["name"] = agent.Name
		}
		if agent.Model != "" {
			row["model"] = object{"primary": agent.Provider + "/" + agent.Model, "fallbacks": append([]string{}, agent.Fallbacks...)}
		}
		if agents = append(agents, row); agent.Default {
			payload["defaultId"] = agent.ID
		}
	}
	payload["agents"] = agents
	return payload, nil
}

func modelsList(r *request, p sessionParams) (any, error) {
	snapshot := r.app.Snapshot()
	agent, err := snapshot.Config.Agent(p.AgentID)
	if err != nil {
		return nil, badRequest("%v", err)
	}
	models := []object{}
	for _, entry := range snapshot.Models.List(r.ctx, agent, false) {
		if m := entry.Model; m.ID != "" {
			models = append(models, object{"id": m.ID, "name": cmp.Or(m.Name, m.ID), "provider": m.Provider,
				"contextWindow": m.ContextWindow, "reasoning": m.Reasoning, "available": entry.Usable})
		}
	}
	return object{"models": models}, nil
}

func commandsList(r *request) (any, error) {
	var commands []object
	for _, c := range r.app.Commands.List(work.Input{}) {
		aliases := []string{"/" + c.Name}
		for _, alias := range c.Aliases {
			aliases = append(aliases, "/"+alias)
		}
		commands = append(commands, object{"name": c.Name, "textAliases": aliases, "description": c.Summary, "acceptsArgs": c.Args != "",
			"source": "native", "scope": "text"})
	}
	return object{"commands": commands}, nil
}
