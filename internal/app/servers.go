package app

import (
	"context"
	"sync"

	"chela/internal/mcp"
	"chela/internal/toolpool"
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

// ifReachable keeps a guest who could not call a source's servers from causing them to start. A pool
// that is only being looked at has their tools, to show what removed them.
func ifReachable(source toolpool.Source) toolpool.Source {
	return func(ctx context.Context, run toolpool.Scope) toolpool.Offer {
		if run.RunID != "" && run.Options().OnlyBuiltIn() {
			return toolpool.Offer{}
		}
		return source(ctx, run)
	}
}
