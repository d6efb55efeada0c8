package attempt

import (
	"context"
	"slices"

	"chela/internal/core/approval"
	"chela/internal/core/tool"
	"chela/internal/host/sandbox"
	"chela/internal/tools/files"
	"chela/internal/tools/shell"
	"chela/internal/tools/toolpool"
)

// hostTools returns the file and shell tools, confined by the run's sandbox.
func (a *attempt) hostTools(run toolpool.Scope) []tool.Tool {
	box := sandbox.For(a.Config, *a.Agent, run.Place)
	run.Place = box.Place(run.Place)
	return slices.Concat(files.Tools(run.Place, a.Agent.Tools.FS, box), a.Commands.Tools(shell.Guard{Run: run, Box: box, Allowlist: a.allowlist}))
}

// allowlist returns the agent's rules. It is called for each command, so that a change applies at once.
func (a *attempt) allowlist(ctx context.Context) (rules []approval.Rule, err error) {
	stored, err := a.Store.AllowlistRules(ctx)
	for _, s := range stored {
		if rule, ok := approval.DecodeRule(s.Rule); ok && (s.Agent == a.Agent.ID || s.Agent == "*") {
			rules = append(rules, rule)
		}
	}
	return rules, err
}
