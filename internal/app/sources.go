package app

import (
	"chela/internal/toolpool"
	"chela/internal/tools/client"
	"chela/internal/tools/cron"
	"chela/internal/tools/message"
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
