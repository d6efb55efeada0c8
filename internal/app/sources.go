package app

import (
	"context"

	"chela/internal/tools/client"
	"chela/internal/tools/cron"
	"chela/internal/tools/message"
	"chela/internal/tools/selfupdate"
	"chela/internal/tools/toolpool"
	"chela/internal/tools/web"
)

// sources are where a run's tools come from, beside the file, command, skill and memory tools that
// the attempt makes itself.
func (a *App) sources() []toolpool.Source {
	return []toolpool.Source{
		message.Source(a),
		a.sessionTools().Source,
		ifReachable(a.mcp.Offer),
		ifReachable(a.lsp.Offer),
		cron.Source(a.jobs),
		client.Source,
		web.New().Source,
		a.gatewayTool(),
	}
}

func (a *App) gatewayTool() toolpool.Source {
	return selfupdate.Host{Restart: a.restart, Status: func(ctx context.Context) (any, error) { return a.Status(ctx) }}.Source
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
