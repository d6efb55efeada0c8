package cli

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"chela/internal/app"
	"chela/internal/base/texts"
	"chela/internal/store"
	"chela/internal/tools/memory"
)

// memoryFlags are shared by the memory commands.
type memoryFlags struct {
	sys              *System
	target           target
	agent, workspace string
	asJSON           bool
}

func memoryCommand(sys *System) *cobra.Command {
	f := &memoryFlags{sys: sys}
	cmd := group("memory", "Search the agent's notes and past conversations")
	flags := cmd.PersistentFlags()
	f.target.register(flags)
	flags.StringVar(&f.agent, "agent", "", "the agent whose memory it is")
	flags.StringVar(&f.workspace, "workspace", "", "the folder that holds the notes")
	flags.BoolVar(&f.asJSON, "json", false, "print JSON")
	cmd.AddCommand(
		f.searchCommand(),
		f.statusCommand("status", "Show what is indexed, and what could not be", (*memory.Service).Status),
		f.statusCommand("reindex", "Build the index again, with its embeddings", (*memory.Service).Reindex),
	)
	return cmd
}

// askMemory has a remote gateway answer query by the method of that name. Without one, it runs local.
func askMemory[A any](ctx context.Context, f *memoryFlags, method string, query any, local func(*memory.Service, memory.Scope) (A, error)) (answer A, err error) {
	remote, err := f.sys.dialIfRemote(ctx, f.target)
	if err != nil {
		return answer, err
	} else if remote == nil {
		err = f.with(ctx, func(service *memory.Service, scope memory.Scope) (err error) {
			answer, err = local(service, scope)
			return err
		})
		return answer, err
	}
	defer remote.Close()
	if f.workspace != "" {
		return answer, errLocalOnly("--workspace")
	}
	err = remote.Call(ctx, method, query, &answer)
	return answer, err
}

// with runs use as the owner. The index is safe to share, so a gateway on this machine is not involved.
func (f *memoryFlags) with(ctx context.Context, use func(*memory.Service, memory.Scope) error) error {
	cfg, agent, err := f.sys.loadAgent(f.agent)
	if err != nil {
		return err
	}
	scope := memory.Scope{Config: cfg, Agent: agent, Workspace: agent.Workspace, Private: true}
	if f.workspace != "" {
		scope.Workspace = f.sys.path(f.workspace)
	}
	db, err := store.Open(ctx, cfg.Paths.State, f.sys.Store)
	if err != nil {
		return err
	}
	defer db.Close()
	service := memory.New(cfg.Paths.State, db, secretsOf(cfg))
	defer service.Close()
	return use(service, scope)
}

func (f *memoryFlags) searchCommand() *cobra.Command {
	var (
		query    memory.Query
		minScore float64
	)
	cmd := &cobra.Command{
		Use:     "search WORDS...",
		Short:   "Find passages by keywords or a question",
		Example: `  chela memory search "when does my passport expire?"`,
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			query.Text, query.Corpus = strings.Join(args, " "), strings.ToLower(query.Corpus)
			if cmd.Flags().Changed("min-score") {
				query.MinScore = &minScore
			}
			if err := query.Check(); err != nil {
				return usageError("%w", err)
			}
			ctx, request := cmd.Context(), app.MemoryQuery{AgentQuery: app.AgentQuery{AgentID: f.agent}, Query: query}
			found, err := askMemory(ctx, f, "chela.memory.search", request, func(service *memory.Service, scope memory.Scope) (memory.Results, error) {
				if !scope.Agent.MemorySearch.Enabled {
					return memory.Results{}, usageError("memory search is off for the agent %s; set memory.search.enabled to true", scope.Agent.ID)
				}
				return service.Search(ctx, scope, query)
			})
			if err != nil {
				return err
			}
			return f.sys.show(found, f.asJSON)
		},
	}
	cmd.Flags().StringVar(&query.Corpus, "corpus", "all", "what to search: memory, sessions or all")
	cmd.Flags().IntVar(&query.MaxResults, "max-results", 0, "how many passages to show, up to 50")
	cmd.Flags().Float64Var(&minScore, "min-score", 0, "leave out passages that score less, from 0 to 1")
	return cmd
}

func (f *memoryFlags) statusCommand(name, short string, run func(*memory.Service, context.Context, memory.Scope) (memory.Status, error)) *cobra.Command {
	return &cobra.Command{
		Use:   name,
		Short: short,
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, request := cmd.Context(), app.AgentQuery{AgentID: f.agent}
			status, err := askMemory(ctx, f, "chela.memory."+name, request, func(service *memory.Service, scope memory.Scope) (memory.Status, error) {
				return run(service, ctx, scope)
			})
			if err != nil {
				return err
			}
			if f.asJSON {
				err = printJSON(f.sys.Stdout, status)
			} else {
				printMemoryStatus(f.sys.Stdout, status)
			}
			if err == nil && name == "reindex" && len(status.Problems) > 0 {
				return errReported
			}
			return err
		},
	}
}

func printMemoryStatus(w io.Writer, status memory.Status) {
	search := "by keywords"
	if !status.Enabled {
		search = "off (memory.search.enabled)"
	} else if status.Model != "" {
		search = "by keywords and embeddings from " + status.Model
	}
	fmt.Fprintf(w, "agent      %s\nworkspace  %s\nsearch     %s\n", status.Agent, status.Workspace, search)
	for _, ix := range status.Indexes {
		fmt.Fprintf(w, "%-10s sources: %d, passages: %d, embedded: %d, in %s\n", ix.Corpus, ix.Sources, ix.Passages, ix.Embedded, ix.File)
	}
	for _, problem := range status.Problems {
		fmt.Fprintf(w, "problem    %s\n", texts.Printable(problem))
	}
}
