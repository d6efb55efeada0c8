package app

import (
	"cmp"
	"context"
	"slices"

	"chela/internal/api"
	"chela/internal/base/errs"
	"chela/internal/config"
	"chela/internal/core/approval"
	"chela/internal/core/tool"
	"chela/internal/core/work"
	"chela/internal/engine/waits"
	"chela/internal/host/sandbox"
	"chela/internal/store"
	"chela/internal/tools/permission"
)

// Approvals answers approval requests for a client, and keeps the allowlists of commands.
type Approvals struct {
	*Shared
	store approvalsStore
	waits *waits.Service
}

// approvalsStore is the part of the database that Approvals uses.
type approvalsStore interface {
	Allow(ctx context.Context, a store.AllowlistRule) error
	AllowlistRules(ctx context.Context) ([]store.AllowlistRule, error)
	Disallow(ctx context.Context, a store.AllowlistRule) error
}

// Allowlist lists the rules that apply to an agent, or all rules if agent is empty.
func (s *Approvals) Allowlist(ctx context.Context, agent string) ([]api.AllowlistEntry, error) {
	stored, err := s.store.AllowlistRules(ctx)
	rules := []api.AllowlistEntry{}
	for _, row := range stored {
		if rule, ok := approval.DecodeRule(row.Rule); ok && (agent == "" || row.Agent == agent || row.Agent == api.EveryAgent) {
			rules = append(rules, api.AllowlistEntry{Agent: row.Agent, Rule: rule, ID: rule.ID()})
		}
	}
	return rules, err
}

// Allow adds a pattern to an agent's allowlist, or to the list that all agents share if no agent is named.
func (s *Approvals) Allow(ctx context.Context, add api.AllowlistEntry) (api.AllowlistEntry, error) {
	if err := permission.CheckPattern(config.ExpandHome(add.Pattern, s.Config().Paths.Home)); err != nil {
		return add, errs.Invalid("%w", err)
	}
	if add.Agent = cmp.Or(add.Agent, api.EveryAgent); add.Agent != api.EveryAgent {
		agent, err := s.agent(api.AgentQuery{AgentID: add.Agent})
		if err != nil {
			return add, err
		}
		add.Agent = agent.ID
	}
	add.Rule = approval.Rule{Pattern: add.Pattern}
	add.ID = add.Rule.ID()
	return add, s.store.Allow(ctx, store.AllowlistRule{Agent: add.Agent, Rule: add.Encode()})
}

// Disallow removes the rules whose id, pattern or command is which.ID, from one allowlist or from all.
func (s *Approvals) Disallow(ctx context.Context, which api.AllowlistEntry) ([]api.AllowlistEntry, error) {
	rules, err := s.Allowlist(ctx, "")
	if err != nil {
		return nil, err
	}
	rules = slices.DeleteFunc(rules, func(r api.AllowlistEntry) bool {
		return which.Agent != "" && r.Agent != which.Agent || which.ID != r.ID && which.ID != cmp.Or(r.Pattern, r.Command)
	})
	if len(rules) == 0 {
		return nil, notFound("the allowlist has no rule %q; `chela approvals allowlist list` shows them", which.ID)
	}
	for _, r := range rules {
		if err := s.store.Disallow(ctx, store.AllowlistRule{Agent: r.Agent, Rule: r.Encode()}); err != nil {
			return nil, err
		}
	}
	return rules, nil
}

// ExecPolicy returns the policy in force for an agent.
func (s *Approvals) ExecPolicy(ctx context.Context, agentID string) (p api.ExecPolicy, err error) {
	cfg := s.Config()
	agent, err := s.agent(api.AgentQuery{AgentID: agentID})
	if err != nil {
		return p, err
	}
	exec := agent.Tools.Exec
	p = api.ExecPolicy{Agent: agent.ID, Host: exec.Host, SafeBins: exec.SafeBins, Mode: agent.Sandbox.Mode,
		Elevated: cfg.Tools.Elevated.Enabled && agent.Tools.Elevated.Enabled && exec.Host != "sandbox"}
	p.Security, p.Ask = exec.Rules()
	place := tool.Place{Owner: true, Workspace: agent.Workspace, Home: cfg.Paths.Home, SessionKey: work.SessionKey(agent.ID, cfg.Session.MainKey)}
	p.Sandbox = sandbox.For(cfg, agent, place).Report()
	p.Allowlist, err = s.Allowlist(ctx, agent.ID)
	return p, err
}

// Decide answers an approval request as the local owner.
func (s *Approvals) Decide(ctx context.Context, v api.DecideRequest) (reply string, err error) {
	by := work.LocalOwner("cli")
	if v.Follow {
		return s.waits.ApproveAndFollow(ctx, v.ID, v.Decision, by)
	}
	return "", s.waits.Approve(ctx, v.ID, v.Decision, by)
}
