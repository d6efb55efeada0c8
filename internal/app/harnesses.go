package app

import (
	"cmp"

	"chela/internal/base/version"
	"chela/internal/config"
	"chela/internal/core/work"
	"chela/internal/engine/acp"
	"chela/internal/engine/attempt"
)

// externalHarnesses returns the harnesses, other than the built-in one, that may run the input.
func (s *Turns) externalHarnesses(cfg *config.Config, agent config.Agent, in work.Input) []attempt.Harness {
	return s.extensions.harnesses(acp.Host{Builtin: s.builtin, Version: version.Number, Ask: s.waits.AskOwner}, cfg, agent, in)
}

func (s *Extensions) harnesses(host acp.Host, cfg *config.Config, agent config.Agent, in work.Input) []attempt.Harness {
	return host.Harnesses(cfg, agent.AgentRuntime, func() []acp.Agent {
		return s.pluginsOf(cfg, agent, in).Agents(cmp.Or(in.Options.Model, agent.Model.Primary))
	})
}

// needsModel returns false for an input that goes to an external agent, since that agent has its own model.
func (s *Turns) needsModel(in work.Input) bool {
	_, agent, err := s.sessionKey("", in.SessionKey)
	return err != nil || len(s.externalHarnesses(s.Config(), agent, in)) == 0
}
