package app

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"chela/internal/config"
	"chela/internal/core/llm"
	"chela/internal/core/work"
	"chela/internal/engine/attempt"
	"chela/internal/engine/plugin"
	"chela/internal/host/trust"
)

func (a *App) loadPlugins(cfg *config.Config, trusted string) attempt.Plugins {
	return a.plugins.Load(cfg, trusted)
}

// pluginsOf returns the plugins that a run of in would have.
func (a *App) pluginsOf(cfg *config.Config, agent config.Agent, in work.Input) *plugin.Set {
	verdict := trust.Store{State: cfg.Paths.State}.Check(cmp.Or(in.Options.Workspace, agent.Workspace))
	return a.plugins.Load(cfg, verdict.Plugins)
}

// withPluginCommands adds to commands those of the plugins. One whose name is taken has its
// plugin's name put in front, as a tool does.
func (a *App) withPluginCommands(commands []Command, in work.Input) []Command {
	_, agent, _ := a.sessionKey("", in.SessionKey) // the caller has checked it
	set := a.pluginsOf(a.Config(), agent, in)
	for _, p := range set.Loaded {
		for _, c := range p.Commands {
			name := c.Name
			for slices.ContainsFunc(commands, func(other Command) bool { return other.answersTo(name) }) {
				name = strings.ToLower(p.Name) + "__" + name
			}
			run := func(_ *App, ctx context.Context, in work.Input, args string) (answer, error) {
				reply, message, err := set.RunCommand(ctx, p, c.Name, args, plugin.Caller{
					Agent: agent.ID, SessionKey: in.SessionKey, Workspace: cmp.Or(in.Options.Workspace, agent.Workspace), Owner: in.From.Owner,
				})
				if message == "" {
					return answer{reply: cmp.Or(reply, "Done.")}, err
				}
				in.Message.Content, in.Expanded = []llm.Block{llm.Text(message)}, true
				return answer{forward: &in}, err
			}
			commands = append(commands, Command{Name: name, Args: c.Args, Summary: c.Description, Source: FromPlugin, run: run})
		}
	}
	return commands
}
