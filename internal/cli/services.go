package cli

import (
	"context"
	"log/slog"

	"chela/internal/app"
	"chela/internal/channel"
	"chela/internal/channel/hub"
	"chela/internal/channel/telegram"
	"chela/internal/gateway"
)

// services are what runs beside a gateway's port.
func services(a *app.App) []gateway.Service {
	return []gateway.Service{
		func(ctx context.Context, log *slog.Logger) { newHub(a, log).Run(ctx) },
	}
}

func newHub(a *app.App, log *slog.Logger) *hub.Hub {
	return hub.New(a, map[string]channel.Factory{"telegram": telegram.New}, log)
}
