package app

import (
	"context"
	"sync"

	"chela/internal/tools/mcp"
)

// MCPServers connects to every MCP server, and reports its tools or what is wrong with it.
func (a *App) MCPServers(ctx context.Context, _ struct{}) (mcp.Report, error) {
	return a.mcp.Check(ctx), ctx.Err()
}

// closeServers ends the MCP and language servers side by side, since each may take a moment.
func (a *App) closeServers() {
	var both sync.WaitGroup
	both.Go(a.mcp.Close)
	both.Go(a.lsp.Close)
	both.Wait()
}
