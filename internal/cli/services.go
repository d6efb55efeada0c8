package cli

import (
	"context"
	"log/slog"

	"chela/internal/app"
	"chela/internal/channel"
	"chela/internal/channel/hub"
	"chela/internal/cron"
	"chela/internal/gateway"
	"chela/internal/schedule"
	"chela/internal/setup"
)

// services are what runs beside a gateway's port.
func services(a *app.App) []gateway.Service {
	return []gateway.Service{
		func(ctx context.Context, log *slog.Logger) { newHub(a, log).Run(ctx) },
		func(ctx context.Context, log *slog.Logger) { schedule.Run(ctx, a, log) },
	}
}

func newHub(a *app.App, log *slog.Logger) *hub.Hub {
	factories := map[string]channel.Factory{}
	for _, platform := range setup.Platforms() {
		factories[platform.ID] = platform.Factory
	}
	h := hub.New(a, factories, log)
	h.Outlets = map[string]channel.Sender{cron.WebhookChannel: schedule.Webhook{Config: a.Config}}
	return h
}
