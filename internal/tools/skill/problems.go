package skill

import "chela/internal/config"

// Problems returns what is wrong with an agent's skills. Unlike a load it writes nothing, as it
// leaves out those that chela carries.
func Problems(cfg *config.Config, agent config.Agent) []Problem {
	l := NewLibrary()
	l.bundle = func() (bundle, error) { return bundle{}, nil }
	return l.Load(cfg, agent, agent.Workspace).Problems()
}
