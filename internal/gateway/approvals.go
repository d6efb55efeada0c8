package gateway

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"chela/internal/api"
	"chela/internal/api/protocol"
	"chela/internal/core/approval"
	"chela/internal/core/event"
	"chela/internal/store"
)

func approvalDetails(r approval.Request) object {
	return object{
		"command": cmp.Or(r.Command, r.Summary), "cwd": r.Cwd, "host": "gateway", "agentId": r.AgentID, "sessionKey": r.SessionKey,
		"allowedDecisions": r.AllowedDecisions, "kind": r.Kind, "summary": r.Summary, "runId": r.RunID,
		"warningText": r.Consequences(), "grants": append([]approval.Grant{}, r.Grants...),
	}
}

func approvalRow(r approval.Request) object {
	return object{"id": r.ID, "request": approvalDetails(r), "createdAtMs": r.CreatedAt.UnixMilli(), "expiresAtMs": r.ExpiresAt.UnixMilli()}
}

// sendApproval tells the clients that may answer approvals that a request has opened or been resolved. The caller
// holds h.mu.
func (h *hub) sendApproval(e event.Event) {
	if r, ok := e.Approval(); ok {
		h.toApprovers("exec.approval.requested", approvalRow(r))
	} else if end := e.Resolution; end != nil {
		h.toApprovers("exec.approval.resolved", object{
			"id": end.Request.ID, "decision": cmp.Or(end.Decision, approval.Deny), "resolvedBy": cmp.Or(end.By.ID, end.By.Channel, "system"),
			"ts": e.Time.UnixMilli(), "request": approvalDetails(end.Request),
		})
	}
}

func (h *hub) toApprovers(name string, payload object) {
	data := encode(payload)
	for c := range h.conns {
		if c.scopes.Allow(api.Approvals) && !c.hasCapability(protocol.CapQuiet) {
			c.emit(name, data)
		}
	}
}

func approvalList(r *request) (any, error) {
	requests, err := r.app.Waits.Approvals(r.ctx, "")
	rows := []object{}
	for _, waiting := range requests {
		rows = append(rows, approvalRow(waiting))
	}
	return rows, err
}

func approvalResolve(r *request, p struct{ ID, Decision string }) (any, error) {
	if p.ID == "" {
		return nil, r.missing("id")
	}
	decision, err := approval.ParseDecision(p.Decision)
	if err != nil {
		return nil, badRequest("%v", err)
	}
	return object{"ok": true}, r.app.Waits.Approve(r.serverCtx, p.ID, decision, r.conn.sender())
}

type approvalParams struct {
	Command, Cwd, AgentID string
	TimeoutMs             int64
	TwoPhase              bool
}

// requestApproval asks the owner to approve a command on a client's behalf. chela does not run the command or remember
// the decision.
func requestApproval(r *request, p approvalParams) (any, error) {
	const maxCommandBytes = 128 << 10
	switch {
	case strings.TrimSpace(p.Command) == "":
		return nil, r.missing("command")
	case p.TimeoutMs < 0 || len(p.Command)+len(p.Cwd)+len(p.AgentID) > maxCommandBytes:
		return nil, badRequest("invalid %s params: timeoutMs cannot be negative, nor the command over 128 KiB", r.Method)
	}
	wait := cmp.Or(time.Duration(min(p.TimeoutMs, (24*time.Hour).Milliseconds()))*time.Millisecond, approval.Timeout)
	r.hub.mu.Lock() // The lock keeps the resolved event from going out before the requested event.
	opened, decided, err := r.app.Waits.RequestApproval(approval.Request{
		Kind: "exec", Summary: "a client wants to run a command", Command: p.Command, Cwd: p.Cwd, AgentID: p.AgentID,
		AllowedDecisions: []approval.Decision{approval.AllowOnce, approval.AllowAlways, approval.Deny},
	}, wait)
	if err == nil {
		r.hub.toApprovers("exec.approval.requested", approvalRow(opened))
	}
	r.hub.mu.Unlock()
	if err != nil {
		return nil, err
	}
	created, expires := opened.CreatedAt.UnixMilli(), opened.ExpiresAt.UnixMilli()
	if p.TwoPhase {
		r.reply(object{"status": "accepted", "id": opened.ID, "createdAtMs": created, "expiresAtMs": expires})
	}
	select {
	case decision := <-decided:
		answer := object{"id": opened.ID, "decision": nil, "createdAtMs": created, "expiresAtMs": expires}
		if decision != "" {
			answer["decision"] = decision
		}
		return answer, nil
	case <-r.ctx.Done():
		return nil, r.ctx.Err()
	}
}

// approvalsGet shows the policy and the allowlists as OpenClaw's approvals document.
func approvalsGet(r *request) (any, error) {
	rules, err := r.app.Approvals.Allowlist(r.ctx, "")
	if err != nil {
		return nil, err
	}
	cfg, agents := r.app.Config(), map[string]object{}
	for _, agent := range cfg.AllAgents() {
		security, ask := agent.Tools.Exec.Rules()
		agents[agent.ID] = object{"security": security, "ask": ask, "allowlist": []any{}}
	}
	for _, rule := range rules {
		if agents[rule.Agent] == nil {
			agents[rule.Agent] = object{}
		}
		list, _ := agents[rule.Agent]["allowlist"].([]any)
		rule.Pattern = cmp.Or(rule.Pattern, "=command:"+rule.ID)
		agents[rule.Agent]["allowlist"] = append(list, rule)
	}
	security, ask := cfg.Tools.Exec.Rules()
	file := object{"version": 1, "defaults": object{"security": security, "ask": ask, "askFallback": "deny"}, "agents": agents}
	return object{"path": filepath.Join(cfg.Paths.State, store.FileName), "exists": true, "hash": fmt.Sprintf("%x", sha256.Sum256(encode(file))), "file": file}, nil
}
