package cli

import (
	"context"
	"log/slog"

	"chela/internal/app"
	"chela/internal/channel"
	"chela/internal/channel/discord"
	"chela/internal/channel/hub"
	"chela/internal/channel/slack"
	"chela/internal/channel/telegram"
	"chela/internal/cron"
	"chela/internal/gateway"
	"chela/internal/schedule"
)

// services are what runs beside a gateway's port.
func services(a *app.App) []gateway.Service {
	return []gateway.Service{
		func(ctx context.Context, log *slog.Logger) { newHub(a, log).Run(ctx) },
		func(ctx context.Context, log *slog.Logger) { schedule.Run(ctx, a, log) },
	}
}

func newHub(a *app.App, log *slog.Logger) *hub.Hub {
	h := hub.New(a, map[string]channel.Factory{"telegram": telegram.New, "discord": discord.New, "slack": slack.New}, log)
	h.Outlets = map[string]channel.Sender{cron.WebhookChannel: schedule.Webhook{Config: a.Config}}
	return h
}
