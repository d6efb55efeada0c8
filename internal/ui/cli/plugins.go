package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"chela/internal/base/fspath"
	"chela/internal/engine/plugin"
	"chela/internal/host/trust"
	"chela/internal/tools/skill"
)

func pluginsCommand(sys *System) *cobra.Command {
	cmd := group("plugins", "List, install and remove plugins")
	cmd.AddCommand(pluginsListCommand(sys), pluginsInstallCommand(sys), &cobra.Command{
		Use:     "remove NAME",
		Aliases: []string{"uninstall"},
		Short:   "Delete an installed plugin",
		Args:    cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			cfg, err := sys.loadConfig()
			if err == nil {
				err = plugin.Remove(cfg, args[0])
			}
			if err == nil {
				fmt.Fprintf(sys.Stdout, "Removed %s.\n", args[0])
			}
			return err
		},
	})
	return cmd
}

func pluginsListCommand(sys *System) *cobra.Command {
	var agentID, workspace string
	cmd := &cobra.Command{Use: "list", Short: "Show each plugin and what it adds, or why it is off; none is started", Args: cobra.NoArgs}
	cmd.Flags().StringVar(&agentID, "agent", "", "the agent whose workspace to look in")
	cmd.Flags().StringVar(&workspace, "workspace", "", "the workspace to look in")
	return withResult(sys, cmd, func(context.Context, []string) (result, error) {
		cfg, agent, err := sys.loadAgent(agentID)
		if err != nil {
			return result{}, err
		}
		dir := sys.path(cmp.Or(workspace, agent.Workspace))
		verdict := trust.Store{State: cfg.Paths.State}.Check(dir)
		if len(verdict.Blocked) > 0 {
			fmt.Fprintf(sys.Stderr, "Held back in %s: %s. See `chela trust --help`.\n", dir, strings.Join(verdict.Blocked, ", "))
		}
		found := append(pluginList{}, plugin.Find(cfg, verdict.Plugins)...)
		for _, name := range slices.Sorted(maps.Keys(cfg.Plugins.Entries)) {
			if !slices.ContainsFunc(found, func(p plugin.Plugin) bool { return p.Name == name }) {
				fmt.Fprintf(sys.Stderr, "plugins.entries.%s has no effect: no such plugin is here, and OpenClaw's own do not run in chela.\n", name)
			}
		}
		return resultOf(found), nil
	})
}

func pluginsInstallCommand(sys *System) *cobra.Command {
	var in skill.Installation
	cmd := &cobra.Command{
		Use:   "install FOLDER|GIT-URL|NAME",
		Short: "Copy a plugin into the state folder; its program will run outside the sandbox",
		Args:  cobra.ExactArgs(1),
	}
	cmd.Flags().StringVar(&in.Ref, "ref", "", "the branch or tag of a repository")
	cmd.Flags().BoolVar(&in.Force, "force", false, "replace a plugin of the same name")
	return withResult(sys, cmd, func(ctx context.Context, args []string) (result, error) {
		cfg, err := sys.loadConfig()
		if err != nil {
			return result{}, err
		}
		if in.From = args[0]; plugin.IsOwn(cfg, in.From) && !fspath.Exists(sys.path(in.From)) {
			if have := slices.DeleteFunc(plugin.Find(cfg, ""), func(p plugin.Plugin) bool { return p.Name != in.From }); len(have) > 0 && !in.Force {
				return resultOf(pluginList(have)), nil
			}
			if in.From, err = plugin.OwnSource(in.From); err != nil {
				return result{}, err
			}
		} else if !skill.IsGitURL(in.From) {
			in.From = sys.path(in.From)
		}
		installed, err := plugin.Install(ctx, cfg, in, func(step string) { fmt.Fprintln(sys.Stderr, step) })
		return resultOf(pluginList{installed}), err
	})
}

type pluginList []plugin.Plugin

func (l pluginList) String() string {
	var lines []string
	for _, p := range l {
		lines = append(lines, fmt.Sprintf("%s (%s): %s", strings.TrimSpace(p.Name+" "+p.Version), p.Source, pluginState(p)))
	}
	return cmp.Or(strings.Join(lines, "\n"), "There are no plugins. Add one with `chela plugins install FOLDER|GIT-URL`.")
}

// pluginState says what a plugin adds, or why it adds nothing.
func pluginState(p plugin.Plugin) string {
	if p.Off != "" {
		return "off: " + p.Off
	}
	var adds []string
	for _, t := range p.Tools {
		adds = append(adds, "tool "+t.Name)
	}
	for _, c := range p.Commands {
		adds = append(adds, "/"+c.Name)
	}
	note := func(what string, has bool) {
		if has {
			adds = append(adds, what)
		}
	}
	if p.Channel != nil {
		adds = append(adds, "channel "+p.Channel.ID)
	}
	note("skills", len(p.Skills) > 0)
	note("a hook before "+strings.Join(p.Hooks.BeforeTool, " "), len(p.Hooks.BeforeTool) > 0)
	note("a hook after "+strings.Join(p.Hooks.AfterTool, " "), len(p.Hooks.AfterTool) > 0)
	note("a prompt hook", p.Hooks.Prompt)
	note("a harness", p.Harness != nil)
	return cmp.Or(strings.Join(adds, ", "), "adds nothing")
}
