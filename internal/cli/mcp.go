package cli

import (
	"github.com/spf13/cobra"

	"chela/internal/app"
)

func mcpCommand(sys *System) *cobra.Command {
	var to target
	var asJSON bool
	list := &cobra.Command{
		Use:     "list",
		Aliases: []string{"status"},
		Short:   "Connect to every MCP server, and show its tools or what is wrong",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return sys.using(cmd.Context(), to, func(service app.Service) error {
				report, err := ask(cmd.Context(), service, "chela.mcp.list", (*app.App).MCPServers, struct{}{})
				if err == nil {
					err = sys.show(report, asJSON)
				}
				if err == nil && report.Failed() {
					return &exitError{status: exitFailed}
				}
				return err
			})
		},
	}
	to.register(list.Flags())
	list.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	cmd := &cobra.Command{
		Use:   "mcp",
		Short: "Check the servers that offer tools",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(list)
	return cmd
}
