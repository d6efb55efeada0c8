package doctor

import (
	"context"

	"chela/internal/tools/memory"
)

// checkMemory says how each agent's memory is searched.
func (e *checker) checkMemory(ctx context.Context) {
	for _, agent := range e.cfg.AllAgents() {
		who, local := e.agentPrefix(agent), memory.UsesLocalModel(agent.MemorySearch)
		switch status, err := memory.Probe(ctx, e.cfg, agent); {
		case err != nil && local:
			e.report(Warning, who+"search is by keywords only: "+err.Error(), "chela memory setup")
		case err != nil:
			e.report(Warning, who+"search is by keywords only: "+err.Error(), "mend memory.search")
		case status.Enabled && status.Model == "" && local:
			e.pass("%ssearch is by keywords; `chela memory setup` adds search by meaning, with no key", who)
		default:
			e.pass("%ssearch is %s", who, status.Method())
		}
	}
}
