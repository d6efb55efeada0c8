package attempt

import (
	"context"
	"slices"

	"chela/internal/core/approval"
	"chela/internal/core/tool"
	"chela/internal/core/transcript"
	"chela/internal/core/work"
	"chela/internal/host/sandbox"
	"chela/internal/tools/files"
	"chela/internal/tools/guard"
	"chela/internal/tools/permission"
	"chela/internal/tools/shell"
	"chela/internal/tools/skill"
	"chela/internal/tools/toolpool"
)

// newGuard returns the guard of the run. tools lists what its finished pool holds.
func (a *attempt) newGuard(run toolpool.Scope, skills *skill.Set, tools func() []tool.Tool) *guard.Run {
	var notify func(string)
	if a.Run != nil && a.private() && a.in.Lane != work.Background {
		notify = a.notify
	}
	g := a.Guard.For(guard.Options{
		Config: a.Config, Agent: a.Agent, Input: a.in, Session: a.sessionInfo, Place: run.Place, Watches: a.watches, Notify: notify,
		Preview: a.Run == nil, CanAsk: permission.CanAsk(run), Tools: tools, SkillKeys: skills.KeysWithHosts(),
		Ask: func(ctx context.Context, call tool.Call, r approval.Request) (bool, tool.Result) {
			return permission.Ask(ctx, call, run, r)
		},
		Entries: func() []transcript.Entry {
			if a.session == nil { // an external harness keeps its own
				return nil
			}
			return a.session.Entries()
		},
	})
	g.TellOwner()
	return g
}

// hostTools returns the file and shell tools, confined by the run's sandbox. A file tool is made anew for each call,
// since a grant or a mark changes the sandbox within a run.
func (a *attempt) hostTools(run toolpool.Scope) []tool.Tool {
	box := sandbox.For(a.Config, *a.Agent, run.Place)
	run.Place = box.Place(run.Place)
	confinedBy := func(box *sandbox.Box) []tool.Tool {
		cfg, place := a.Agent.Tools, box.Place(run.Place)
		return append(files.Tools(place, cfg.FS, box), files.PatchTools(place, cfg.FS, cfg.Exec.ApplyPatch, run.Model, box)...)
	}
	fileTools := confinedBy(box)
	for i := range fileTools {
		fileTools[i].Run = func(ctx context.Context, call tool.Call) (result tool.Result, err error) {
			err = a.guard.WithFiles(ctx, call, func(box *sandbox.Box) (err error) {
				result, err = confinedBy(box)[i].Run(ctx, call)
				return err
			})
			return result, err
		}
	}
	return slices.Concat(fileTools, a.Commands.Tools(shell.Guard{Run: run, Box: box, Allowlist: a.allowlist}))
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
