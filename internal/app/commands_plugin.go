package app

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"chela/internal/api"
	"chela/internal/core/llm"
	"chela/internal/core/work"
	"chela/internal/engine/plugin"
)

// withPluginCommands appends the plugins' commands to commands. If a name is taken, the plugin's name is put in front
// of it, as it is for tools.
func (s *Commands) withPluginCommands(commands []chatCommand, in work.Input) []chatCommand {
	_, agent, _ := s.sessionKey("", in.SessionKey) // The caller has checked the key.
	set := s.extensions.pluginsOf(s.Config(), agent, in)
	for _, p := range set.Loaded {
		for _, c := range p.Commands {
			name := c.Name
			for slices.ContainsFunc(commands, func(other chatCommand) bool { return other.HasName(name) }) {
				name = strings.ToLower(p.Name) + "__" + name
			}
			run := func(_ *Commands, ctx context.Context, in work.Input, args string) (commandResult, error) {
				reply, message, err := set.RunCommand(ctx, p, c.Name, args, plugin.Caller{
					Agent: agent.ID, SessionKey: in.SessionKey, Workspace: cmp.Or(in.Options.Workspace, agent.Workspace), Owner: in.From.Owner,
				})
				if message == "" {
					return commandResult{reply: cmp.Or(reply, "Done.")}, err
				}
				in.Message.Content, in.Expanded = []llm.Block{llm.Text(message)}, true
				return commandResult{forward: &in}, err
			}
			commands = append(commands, chatCommand{Command: api.Command{Name: name, Args: c.Args, Summary: c.Description, Source: api.FromPlugin}, run: run})
		}
	}
	return commands
}
