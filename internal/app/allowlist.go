package app

import (
	"cmp"
	"context"
	"slices"

	"chela/internal/core/tool"
	"chela/internal/core/work"
	"chela/internal/host/sandbox"
	"chela/internal/store"
	"chela/internal/tools/approval"
)

// EveryAgent stands for an agent's id in the rules that all agents share.
const EveryAgent = "*"

// Allowed is a rule of an agent's allowlist.
type Allowed struct {
	Agent string `json:"agent"`
	approval.Rule
	ID string `json:"id"`
}

// Allowlist lists the rules that apply to an agent, or with no agent all rules.
func (a *App) Allowlist(ctx context.Context, agent string) ([]Allowed, error) {
	stored, err := a.store.AllowlistRules(ctx)
	rules := []Allowed{}
	for _, s := range stored {
		if rule, ok := approval.DecodeRule(s.Rule); ok && (agent == "" || s.Agent == agent || s.Agent == EveryAgent) {
			rules = append(rules, Allowed{Agent: s.Agent, Rule: rule, ID: rule.ID()})
		}
	}
	return rules, err
}

// Allow adds a pattern to an agent's allowlist, or with no agent to every agent's.
func (a *App) Allow(ctx context.Context, add Allowed) (Allowed, error) {
	if err := approval.CheckPattern(add.Pattern); err != nil {
		return add, invalid("%w", err)
	}
	if add.Agent = cmp.Or(add.Agent, EveryAgent); add.Agent != EveryAgent {
		agent, err := a.Config().Agent(add.Agent)
		if err != nil {
			return add, invalid("%w", err)
		}
		add.Agent = agent.ID
	}
	add.Rule = approval.Rule{Pattern: add.Pattern}
	add.ID = add.Rule.ID()
	return add, a.store.Allow(ctx, store.AllowlistRule{Agent: add.Agent, Rule: add.Encode()})
}

// Disallow removes the rules whose id, pattern or command is which.ID, from one allowlist or from all.
func (a *App) Disallow(ctx context.Context, which Allowed) ([]Allowed, error) {
	rules, err := a.Allowlist(ctx, "")
	if err != nil {
		return nil, err
	}
	rules = slices.DeleteFunc(rules, func(r Allowed) bool {
		return which.Agent != "" && r.Agent != which.Agent || which.ID != r.ID && which.ID != cmp.Or(r.Pattern, r.Command)
	})
	if len(rules) == 0 {
		return nil, notFound("the allowlist has no rule %q; `chela approvals allowlist list` shows them", which.ID)
	}
	for _, r := range rules {
		if err := a.store.Disallow(ctx, store.AllowlistRule{Agent: r.Agent, Rule: r.Encode()}); err != nil {
			return nil, err
		}
	}
	return rules, nil
}

// ExecPolicy is what decides whether, and where, the commands of an agent's main session run.
type ExecPolicy struct {
	Agent     string         `json:"agent"`
	Security  string         `json:"security"`
	Ask       string         `json:"ask"`
	Host      string         `json:"host"`
	Elevated  bool           `json:"elevated"`
	SafeBins  []string       `json:"safeBins"`
	Allowlist []Allowed      `json:"allowlist"`
	Mode      string         `json:"sandboxMode"`
	Sandbox   sandbox.Report `json:"sandbox"`
}

// ExecPolicy returns the policy in force for an agent.
func (a *App) ExecPolicy(ctx context.Context, agentID string) (p ExecPolicy, err error) {
	cfg := a.Config()
	agent, err := cfg.Agent(agentID)
	if err != nil {
		return p, invalid("%w", err)
	}
	exec := agent.Tools.Exec
	p = ExecPolicy{Agent: agent.ID, Host: exec.Host, SafeBins: exec.SafeBins, Mode: agent.Sandbox.Mode,
		Elevated: cfg.Tools.Elevated.Enabled && agent.Tools.Elevated.Enabled && exec.Host != "sandbox"}
	p.Security, p.Ask = exec.Rules()
	place := tool.Place{Workspace: agent.Workspace, Home: cfg.Paths.Home, SessionKey: work.SessionKey(agent.ID, cfg.Session.MainKey)}
	p.Sandbox = sandbox.For(cfg, agent, place).Report()
	p.Allowlist, err = a.Allowlist(ctx, agent.ID)
	return p, err
}
