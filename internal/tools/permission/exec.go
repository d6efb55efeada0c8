package permission

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"

	"chela/internal/config"
	"chela/internal/core/approval"
	"chela/internal/core/tool"
	"chela/internal/tools/toolkit"
	"chela/internal/tools/toolpool"
)

// Command is a shell command that a run wants to start.
type Command struct {
	Script string
	Dir    string
	Env    map[string]string // what the call adds
	Input  bool              // it can be sent input later
	// Unconfined says why it would run outside a sandbox that is on, or is empty.
	Unconfined string
	// Programs describes the machine to the allowlist. Its patterns are filled in here.
	Programs Allowlist
}

// Shown returns everything that decides what the command does, written as one script.
func (c Command) Shown() string {
	var b strings.Builder
	if c.Input {
		b.WriteString("# in the background, where it can be sent any input\n")
	}
	quote := func(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
	for _, name := range slices.Sorted(maps.Keys(c.Env)) {
		fmt.Fprintf(&b, "export %s\n", quote(name+"="+c.Env[name]))
	}
	return b.String() + c.Script
}

func (c Command) checkPatterns(rules []approval.Rule, safeBins []string) error {
	if runtime.GOOS == "windows" {
		return errors.New("only POSIX shell commands can be matched to patterns")
	}
	for _, name := range slices.Sorted(maps.Keys(c.Env)) {
		if !harmlessVariable(name, c.Env[name]) {
			return fmt.Errorf("it sets the variable %s", name)
		}
	}
	c.Programs.SafeBins, c.Programs.Dir = safeBins, c.Dir
	for _, rule := range rules {
		if rule.Pattern != "" {
			c.Programs.Patterns = append(c.Programs.Patterns, rule.Pattern)
		}
	}
	return c.Programs.Check(c.Script)
}

// Exec decides whether a command may run, for every kind of run. Its results mean the same as those of Ask. allowlist
// is called only if the policy needs it.
func Exec(ctx context.Context, call tool.Call, run toolpool.Scope, allowlist func(context.Context) ([]approval.Rule, error), c Command) (granted bool, instead tool.Result) {
	settings, elevated := run.Agent.Tools.Exec, c.Unconfined != ""
	security, ask := settings.Rules()
	switch {
	case security == "deny":
		return false, tool.Deniedf("Commands are turned off (tools.exec), so this was not run.")
	case elevated && !MayElevate(run):
		return false, tool.Deniedf("This was not run: it would be outside the sandbox (%s), and tools.elevated forbids that here.", c.Unconfined)
	case security == "full" && ask != "always" && !elevated && !refused(call):
		return true, tool.Result{}
	}
	rules, err := allowlist(ctx)
	if err != nil {
		return false, tool.Deniedf("This was not run, because the allowlist cannot be read: %v", err)
	}
	exact := approval.Rule{Command: c.Shown(), Cwd: c.Dir, Elevated: elevated}
	var notFixed error
	if elevated {
		notFixed = c.checkFixed()
	}
	remembered := notFixed == nil && slices.ContainsFunc(rules, func(r approval.Rule) bool {
		return r.Command == exact.Command && r.Cwd == exact.Cwd && (r.Elevated || !elevated)
	})
	var notAllowed error
	if security == "allowlist" && !remembered {
		notAllowed = c.checkPatterns(rules, settings.SafeBins)
	}
	r := approval.Request{Kind: "exec", Summary: "run a command", Command: exact.Command, Cwd: c.Dir, Always: []approval.Rule{exact}}
	if elevated {
		r.Summary, r.Warning = "run a command outside the sandbox: "+c.Unconfined, approval.OutsideSandbox
		if notFixed != nil {
			r.Always = nil
			r.Warning += approval.Visible(toolkit.ScopeOf(ctx).Secrets.Mask(fmt.Sprintf(" You are asked each time, because %v.", notFixed)))
		}
	}
	switch {
	case notAllowed != nil && ask == "off":
		return false, tool.Deniedf("This was not run: %v. The owner can allow a program with `chela approvals allowlist add`.", notAllowed)
	case ask == "always":
		r.Always = nil
	case refused(call): // a refusal stands, even if the command has been allowed since
	case remembered || notAllowed == nil && !elevated:
		return true, tool.Result{}
	}
	if granted, instead = Ask(ctx, call, run, r); instead.IsError && notAllowed != nil {
		instead.Content[0].Text += fmt.Sprintf(" (The allowlist does not cover it: %v.)", notAllowed)
	}
	return granted, instead
}

// MayElevate reports whether a run may ask to leave the sandbox.
func MayElevate(run toolpool.Scope) bool {
	from := run.Input.From
	for _, e := range []config.Elevated{run.Config.Tools.Elevated, run.Agent.Tools.Elevated} {
		listed := slices.ContainsFunc(e.AllowFrom[from.Channel], func(id string) bool {
			return id == "*" || strings.EqualFold(strings.TrimPrefix(id, from.Channel+":"), from.ID)
		})
		if !e.Enabled || e.AllowFrom != nil && !from.Local && !listed {
			return false
		}
	}
	return true
}
