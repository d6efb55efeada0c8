package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"chela/internal/api"
	"chela/internal/tools/memory"
)

// memoryFlags are shared by the memory commands. Several processes can use the index at once, so these commands do not go
// through a gateway on this machine.
type memoryFlags struct {
	commonFlags
	agent, workspace string
}

func memoryCommand(sys *System) *cobra.Command {
	f := &memoryFlags{commonFlags: commonFlags{sys: sys}}
	cmd := f.group("memory", "Search the agent's notes and past conversations")
	flags := cmd.PersistentFlags()
	flags.StringVar(&f.agent, "agent", "", "the agent whose memory it is")
	flags.StringVar(&f.workspace, "workspace", "", "the folder that holds the notes")
	cmd.AddCommand(
		f.searchCommand(),
		f.setupCommand(),
		f.statusCommand("status", "Show what is indexed, and what could not be", api.GetMemoryStatus),
		f.statusCommand("reindex", "Build the index again, with its embeddings", api.ReindexMemory),
	)
	return cmd
}

func (f *memoryFlags) searchCommand() *cobra.Command {
	var (
		query    memory.Query
		minScore float64
	)
	cmd := &cobra.Command{
		Use:   "search WORDS...",
		Short: "Find passages by keywords or a question",
		Example: `  chela memory search "when does my passport expire?"
  chela memory search "what did we discuss last Tuesday?"
  chela memory search dentist --since March --until 2026-04-15`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			query.Text, query.Corpus = strings.Join(args, " "), strings.ToLower(query.Corpus)
			if cmd.Flags().Changed("min-score") {
				query.MinScore = &minScore
			}
			if err := query.Check(); err != nil {
				return usageError("%w", err)
			}
			agent, err := f.agentQuery()
			if err != nil {
				return err
			}
			found, err := callRemoteOrLocal(cmd.Context(), f.sys, f.target, f.sys.openLocal, api.SearchMemory, api.MemoryQuery{AgentQuery: agent, Query: query})
			if err != nil {
				return err
			}
			return f.print(resultOf(found), nil)
		},
	}
	cmd.Flags().StringVar(&query.Corpus, "corpus", "all", "what to search: memory, sessions or all")
	cmd.Flags().StringVar(&query.Since, "since", "", "leave out what was written before this `date`, such as 2026-03-05 or \"last week\"")
	cmd.Flags().StringVar(&query.Until, "until", "", "leave out what was written after this `date`")
	cmd.Flags().IntVar(&query.MaxResults, "max-results", 0, "how many passages to show, up to 50")
	cmd.Flags().Float64Var(&minScore, "min-score", 0, "leave out passages that score less, from 0 to 1")
	return cmd
}

func (f *memoryFlags) statusCommand(name, short string, op api.Op[api.AgentQuery, memory.Status]) *cobra.Command {
	return &cobra.Command{Use: name, Short: short, Args: cobra.NoArgs, RunE: f.run(func(ctx context.Context, _ []string) (result, error) {
		agent, err := f.agentQuery()
		if err != nil {
			return result{}, err
		}
		status, err := callRemoteOrLocal(ctx, f.sys, f.target, f.sys.openLocal, op, agent)
		return result{status, formatMemoryStatus(status)}, cmp.Or(err, reportedIf(name == "reindex" && len(status.Problems) > 0))
	})}
}

func formatMemoryStatus(status memory.Status) string {
	w := &strings.Builder{}
	fmt.Fprintf(w, "agent      %s\nworkspace  %s\nsearch     %s\n", status.Agent, status.Workspace, status.Method())
	for _, ix := range status.Indexes {
		fmt.Fprintf(w, "%-10s sources: %d, passages: %d, embedded: %d, in %s\n", ix.Corpus, ix.Sources, ix.Passages, ix.Embedded, ix.File)
	}
	for _, problem := range status.Problems {
		fmt.Fprintf(w, "problem    %s\n", problem)
	}
	return w.String()
}

// agentQuery builds the request for the flags --agent and --workspace. A remote gateway cannot use the second.
func (f *memoryFlags) agentQuery() (api.AgentQuery, error) {
	switch {
	case f.workspace == "":
		return api.AgentQuery{AgentID: f.agent}, nil
	case f.sys.isRemote(f.target):
		return api.AgentQuery{}, errLocalOnly("--workspace")
	}
	return api.AgentQuery{AgentID: f.agent, Workspace: f.sys.path(f.workspace)}, nil
}
