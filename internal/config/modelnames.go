package config

import (
	"slices"

	"chela/internal/base/secret"
)

// ModelChecker knows the providers and their models, which live above this package.
type ModelChecker interface {
	// ForConfig returns a function that says why a model could not be used with cfg, without asking any server. The
	// function sets the Message, Kind and Typo of its result, or returns nil.
	ForConfig(cfg *Config) func(agent Agent, ref string) *Problem
}

// ModelProblems returns a warning for each model that the config names and that could not be used. A load leaves this
// check out, since it would slow every command, so it is for those that change or validate the config.
func (c *Config) ModelProblems() []Problem {
	var secrets secret.Set
	secrets.Add(c.Secrets...)
	return c.modelProblems(&secrets)
}

func (c *Config) modelProblems(secrets *secret.Set) []Problem {
	if c.root == nil || c.Registry.Models == nil {
		return nil
	}
	var found problems
	check := c.Registry.Models.ForConfig(c)
	checkAll := func(agent Agent, settings ...*node) {
		for _, setting := range settings {
			for _, n := range slices.Concat([]*node{setting, setting.find("primary")}, setting.find("fallbacks").items()) {
				if n == nil || n.kind != kindString || n.text == "" {
					continue
				}
				if why := check(agent, n.text); why != nil {
					p := problemAt(n, why.Kind, "%s", why.Message)
					p.Typo = why.Typo
					found.add(p)
				}
			}
		}
	}
	agents := c.root.find("agents")
	for _, entry := range slices.Concat([]*node{agents.find("defaults")}, agents.find("entries").items(), agents.find("list").items()) {
		checkAll(c.agentAt(entry), entry.find("model"), entry.find("heartbeat", "model"), entry.find("subagents", "model"), entry.find("compaction", "model"))
	}
	for _, mapping := range c.root.find("hooks", "mappings").items() {
		checkAll(c.DefaultAgent(), mapping.find("model"))
	}
	return found.report(secrets)
}

// agentAt returns the agent that an entry of the config describes, or the default one.
func (c *Config) agentAt(entry *node) Agent {
	if id := entry.find("id"); id != nil {
		entry = &node{key: id.text}
	}
	if entry != nil {
		if agent, err := c.Agent(entry.key); err == nil {
			return agent
		}
	}
	return c.DefaultAgent()
}
