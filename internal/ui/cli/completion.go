package cli

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"chela/internal/app/builtin"
	"chela/internal/base/secret"
	"chela/internal/base/texts"
	"chela/internal/chat/platforms"
	"chela/internal/config"
	"chela/internal/core/llm"
	"chela/internal/model/catalog"
	"chela/internal/store"
	"chela/internal/tools/cron"
)

// maxSessionCompletions is how many of the latest sessions are offered.
const maxSessionCompletions = 200

// completer returns the candidates for the word being typed, each with an optional tab and description. It runs on a key
// press, so it must create no file, run no program and contact no server. On a failure it returns nothing.
type completer func(cmd *cobra.Command, args []string, typed string) []string

// shellCompletion finds the words that a shell may offer.
type shellCompletion struct{ env config.Env }

// setUp registers the completion functions if args is a shell's completion request. It chooses them by the names of flags
// and of the arguments in each Use, so new commands are covered too.
func (c shellCompletion) setUp(root *cobra.Command, args []string) {
	if len(args) == 0 || args[0] != cobra.ShellCompRequestCmd && args[0] != cobra.ShellCompNoDescRequestCmd {
		return
	}
	channels := oneOf(platforms.ForConfig().IDs()...)
	byFlag := map[string]cobra.CompletionFunc{
		"agent": completeWith(c.agentNames), "model": completeWith(c.modelNames), "thinking": oneOf(llm.ThinkingLevels()...),
		"session-id": c.sessions(true), "session-key": c.sessions(false),
		"prompt-mode": oneOf("full", "minimal", "none"), "corpus": oneOf("memory", "sessions", "all"),
		"bind": oneOf(gatewayBinds()...), "channel": channels, "reply-channel": channels,
		"workspace": cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
	}
	var visit func(*cobra.Command)
	visit = func(cmd *cobra.Command) {
		cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			if complete := byFlag[flag.Name]; complete != nil {
				_ = cmd.RegisterFlagCompletionFunc(flag.Name, complete) // This fails if the flag already has a function.
			}
		})
		if cmd.ValidArgsFunction == nil && cmd.ValidArgs == nil {
			cmd.ValidArgsFunction = c.completeArgument
		}
		for _, sub := range cmd.Commands() {
			visit(sub)
		}
	}
	visit(root)
}

func (c shellCompletion) completeArgument(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	names := strings.Fields(cmd.Use)[1:]
	if len(args) >= len(names) {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	switch name, parent := strings.Trim(names[len(args)], "[]"), parentName(cmd); {
	case name == "SESSION":
		return c.sessions(false)(cmd, args, typed)
	case name == "ID" && parent == "cron":
		return completeWith(c.jobNames)(cmd, args, typed)
	case name == "KEY" && parent == "config":
		words, directive := completeWith(c.configKeys)(cmd, args, typed)
		if slices.ContainsFunc(words, func(word string) bool {
			key, _, _ := strings.Cut(word, "\t")
			return strings.HasSuffix(key, ".")
		}) {
			directive |= cobra.ShellCompDirectiveNoSpace
		}
		return words, directive
	case name == "VALUE" && parent == "config":
		return completeWith(c.configValues)(cmd, args, typed)
	case name == "DIR" || strings.HasPrefix(name, "FOLDER"):
		return nil, cobra.ShellCompDirectiveFilterDirs
	case name == "FILE":
		return nil, cobra.ShellCompDirectiveDefault
	}
	return nil, cobra.ShellCompDirectiveNoFileComp
}

// parentName returns the name of cmd's parent, or "" for the root.
func parentName(cmd *cobra.Command) string {
	if !cmd.HasParent() {
		return ""
	}
	return cmd.Parent().Name()
}

func completeWith(complete completer) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		words := slices.DeleteFunc(complete(cmd, args, typed), func(word string) bool {
			word, _, _ = strings.Cut(word, "\t")
			// A model or a guest chooses some of these names, and some shells expand the candidates that they are given.
			return !strings.HasPrefix(word, typed) || strings.ContainsAny(word, "$`\\\"'<>();&|!*?[]{}\n\r") || texts.Printable(word) != word
		})
		return words, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
	}
}

func oneOf(words ...string) cobra.CompletionFunc {
	return completeWith(func(*cobra.Command, []string, string) []string { return slices.Clone(words) })
}

func withDescription(word, about string) string {
	return strings.TrimSuffix(word+"\t"+strings.Join(strings.Fields(texts.Printable(texts.Line(about, 70))), " "), "\t")
}

// typedAgent returns the value of --agent on the command line being completed.
func typedAgent(cmd *cobra.Command) string {
	agent, _ := cmd.Flags().GetString("agent") // Not every command has the flag.
	return strings.ToLower(agent)
}

func (c shellCompletion) agentNames(*cobra.Command, []string, string) []string {
	cfg, err := config.LoadWithoutPrograms(c.env, builtin.Registry())
	if err != nil {
		return nil
	}
	return cfg.AgentIDs()
}

func (c shellCompletion) modelNames(cmd *cobra.Command, _ []string, _ string) []string {
	cfg, err := config.LoadWithoutPrograms(c.env, builtin.Registry())
	if err != nil {
		return nil
	}
	agent, _ := cfg.Agent(typedAgent(cmd)) // An unknown agent still gets the providers' models.
	return catalog.New(cfg, &secret.Set{}).Names(agent)
}

// readStore calls read if there is a store that can be read.
func (c shellCompletion) readStore(ctx context.Context, read func(store.ReadOnly) error) {
	if paths, err := config.FindPaths(c.env); err == nil {
		_ = store.Inspect(ctx, paths.State, read)
	}
}

// sessions offers the latest sessions by their keys. With byName, a session that was named by --session-id is offered by that name.
func (c shellCompletion) sessions(byName bool) cobra.CompletionFunc {
	return completeWith(func(cmd *cobra.Command, _ []string, _ string) (words []string) {
		c.readStore(cmd.Context(), func(s store.ReadOnly) error {
			page, _, err := s.Sessions(cmd.Context(), store.SessionFilter{Agent: typedAgent(cmd), Limit: maxSessionCompletions, Archived: parentName(cmd) == "sessions"})
			for _, session := range page {
				name := session.Key
				if byName && strings.HasSuffix(name, ":explicit:"+session.ID) {
					name = session.ID
				}
				words = append(words, withDescription(name, cmp.Or(session.Settings.Label, session.Title)))
			}
			return err
		})
		return words
	})
}

// jobNames offers a job by its name if that is one word that no other job has, or else by its id.
func (c shellCompletion) jobNames(cmd *cobra.Command, _ []string, _ string) (words []string) {
	var jobs []cron.Job
	c.readStore(cmd.Context(), func(s store.ReadOnly) error { return s.Jobs(cmd.Context(), &jobs) })
	uses := map[string]int{}
	for _, job := range jobs {
		uses[strings.ToLower(job.Name)]++
	}
	for _, job := range jobs {
		name := strings.ToLower(job.Name)
		if uses[name] == 1 && name != "" && name[0] != '-' && strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789-_.") == "" {
			words = append(words, withDescription(job.Name, job.Description))
		} else {
			words = append(words, withDescription(job.ID, job.Name))
		}
	}
	return words
}

// schemaAt returns the part of the config's schema that describes a dotted key, or nil.
func schemaAt(key string) map[string]any {
	part := config.Schema(builtin.Registry())
	for name := range strings.FieldsFuncSeq(key, func(r rune) bool { return r == '.' }) {
		if fields, ok := part["properties"].(map[string]any); ok {
			part, _ = fields[name].(map[string]any)
		} else {
			part, _ = part["additionalProperties"].(map[string]any)
		}
	}
	return part
}

// configKeys offers one level of keys at a time.
func (c shellCompletion) configKeys(_ *cobra.Command, _ []string, typed string) (words []string) {
	parent := typed[:strings.LastIndexByte(typed, '.')+1]
	fields, _ := schemaAt(parent)["properties"].(map[string]any)
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		field, _ := fields[name].(map[string]any)
		if field["type"] == "object" {
			name += "."
		}
		about, _ := field["description"].(string)
		words = append(words, withDescription(parent+name, about))
	}
	return words
}

func (c shellCompletion) configValues(cmd *cobra.Command, args []string, typed string) []string {
	key := args[0]
	if strings.HasSuffix(key, ".model") || strings.HasSuffix(key, ".model.primary") {
		return c.modelNames(cmd, args, typed)
	}
	field := schemaAt(key)
	if field["type"] == "boolean" {
		return []string{"true", "false"}
	}
	values, _ := field["enum"].([]string)
	return values
}
