package app

import (
	"cmp"

	"chela/internal/base/version"
	"chela/internal/config"
	"chela/internal/core/work"
	"chela/internal/engine/acp"
	"chela/internal/engine/attempt"
)

// externalHarnesses returns the harnesses, beside the built-in one, that may take a run of in.
func (a *App) externalHarnesses(cfg *config.Config, agent config.Agent, in work.Input) []attempt.Harness {
	host := acp.Host{Builtin: a.builtin, Version: version.Number, Ask: a.Waits.AskOwner}
	return host.Harnesses(cfg, agent.AgentRuntime, func() []acp.Agent {
		return a.pluginsOf(cfg, agent, in).Agents(cmp.Or(in.Options.Model, agent.Model.Primary))
	})
}

// needsModel is false for an input that goes to an external agent, which brings its own.
func (a *App) needsModel(in work.Input) bool {
	_, agent, err := a.sessionKey("", in.SessionKey)
	return err != nil || len(a.externalHarnesses(a.Config(), agent, in)) == 0
}
