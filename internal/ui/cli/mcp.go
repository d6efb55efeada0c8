package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"chela/internal/api"
)

func mcpCommand(sys *System) *cobra.Command {
	r := &reporter{sys: sys}
	cmd := r.group("mcp", "Check the servers that offer tools")
	cmd.AddCommand(r.command("list", "Connect to every MCP server, and show its tools or what is wrong", cobra.NoArgs,
		func(ctx context.Context, conn api.Conn, _ []string) (fmt.Stringer, error) {
			report, err := api.CheckMCPServers.Call(ctx, conn, struct{}{})
			if err == nil && report.Failed() {
				err = errReported
			}
			return report, err
		}, "status"))
	return cmd
}
