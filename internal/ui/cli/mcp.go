package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"chela/internal/api"
)

func mcpCommand(sys *System) *cobra.Command {
	r := &commonFlags{sys: sys}
	cmd := r.group("mcp", "Check the servers that offer tools")
	cmd.AddCommand(r.command("list", "Connect to every MCP server, and show its tools or what is wrong", cobra.NoArgs,
		func(ctx context.Context, conn api.Conn, _ []string) (result, error) {
			report, err := api.CheckMCPServers.Call(ctx, conn, struct{}{})
			return resultOf(report), cmp.Or(err, reportedIf(report.Failed()))
		}, "status"))
	return cmd
}
