package catalog

import (
	"slices"

	"chela/internal/config"
)

// Names returns the aliases and models that can be named without asking a server: those in the
// agent's settings, and those of the providers that are set up.
func (c *Catalog) Names(agent config.Agent) []string {
	names := append([]string{agent.Model.Primary}, agent.Model.Fallbacks...)
	for ref, entry := range agent.Models {
		names = append(names, ref, entry.Alias)
	}
	ring := c.keyringFor(agent)
	for _, p := range c.providers {
		if ring.isSetUp(p) {
			for _, id := range c.offeredModels(ring, p) {
				names = append(names, p.id+"/"+id)
			}
		}
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" })
}

// UsesVariable reports whether a built-in provider takes a key or its address from this variable.
func UsesVariable(name, value string) bool {
	return slices.ContainsFunc(builtIn(), func(s *service) bool { return s.BaseURLVar == name }) || len(builtIn().keysInVariable(name, value)) > 0
}
