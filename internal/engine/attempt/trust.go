package attempt

import (
	"context"
	"slices"
	"strings"

	"chela/internal/config"
	"chela/internal/engine/prompt"
	"chela/internal/host/trust"
	"chela/internal/tools/toolpool"
)

// Plugins are the plugins of one run.
type Plugins interface {
	WithSkills(cfg *config.Config) *config.Config
	Offer(ctx context.Context, run toolpool.Scope) toolpool.Offer
	Transform(ctx context.Context, system prompt.Prompt, notify func(string)) prompt.Prompt
}

// checkTrust loads a workspace's .env and plugins if the workspace is trusted. They reach a run in no other way.
func (a *attempt) checkTrust(workspace string) {
	defer a.endStage("trust gate")
	gate := trust.Store{State: a.Config.Paths.State}
	a.trusted = gate.Check(workspace)
	a.Secrets.Add(a.trusted.Secrets...)
	a.plugins = a.LoadPlugins(a.Config, a.trusted.Plugins)
	if a.Run != nil && a.private() {
		if notice := gate.Notice(workspace, a.trusted); notice != "" {
			a.notify(notice)
		}
	}
}

// withDotenv adds the variables of the workspace's trusted .env that env does not set.
func (a *attempt) withDotenv(env []string) []string {
	set := map[string]bool{}
	for _, pair := range env {
		name, _, _ := strings.Cut(pair, "=")
		set[name] = true
	}
	return append(env, slices.DeleteFunc(a.trusted.Env.List(), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return set[name]
	})...)
}
