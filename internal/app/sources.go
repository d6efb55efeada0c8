package app

import (
	"context"

	"chela/internal/store"
	"chela/internal/tools/client"
	"chela/internal/tools/cron"
	"chela/internal/tools/selfupdate"
	"chela/internal/tools/toolcatalog"
	"chela/internal/tools/toolpool"
)

// sources are where a run's tools come from, beside the file, command, skill and memory tools that
// the attempt makes itself.
func (a *App) sources(db *store.Store, restart func()) []toolpool.Source {
	return append(toolcatalog.Sources(toolcatalog.Services{
		Messages: a.Chats, Dialer: a.Egress.Dialer(),
		Sessions: func(ctx context.Context, run toolpool.Scope) toolpool.Offer {
			return a.Turns.sessionTools(db).Source(ctx, run)
		},
		Browser: a.browser.Source,
		Jobs:    a.Jobs,
		Gateway: selfupdate.Host{Restart: restart, Status: func(ctx context.Context) (any, error) { return a.Reports.Status(ctx, struct{}{}) }},
		LSP:     ifCallable(a.lsp.Offer),
	}), ifCallable(a.mcp.Offer), client.Source)
}

// ifCallable keeps a source's servers from starting for a guest who could not call their tools. A pool that is built
// only for a report still gets the tools, so that it can show which rule removed them.
func ifCallable(source toolpool.Source) toolpool.Source {
	return func(ctx context.Context, run toolpool.Scope) toolpool.Offer {
		if run.RunID != "" && run.Options().OnlyBuiltIn() {
			return toolpool.Offer{}
		}
		return source(ctx, run)
	}
}

func (a *App) newJobs(db *store.Store) *cron.Jobs {
	return &cron.Jobs{
		Store: db, Config: a.Config, Secrets: a.Secrets, CompleteRoute: a.Chats.CompleteRoute, CheckModel: a.checkJobModel,
		IsOwnersChat: a.Chats.IsOwnersChat, Changed: make(chan struct{}, 1),
	}
}

func (a *App) checkJobModel(ctx context.Context, agentID, model string) error {
	agent, err := a.Config().Agent(agentID)
	if err == nil {
		_, err = a.Snapshot().Models.Resolve(ctx, agent, model)
	}
	return err
}
