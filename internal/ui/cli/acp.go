package cli

import (
	"context"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"chela/internal/app"
	"chela/internal/core/work"
	"chela/internal/ui/acpserver"
)

func acpCommand(sys *System) *cobra.Command {
	var to target
	var agent string
	cmd := &cobra.Command{
		Use:   "acp",
		Short: "Serve an editor over the Agent Client Protocol, on standard input and output",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, release := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
			defer release()
			return sys.using(cmd.Context(), to, func(service app.Service) error {
				return acpserver.Serve(ctx, sys.Stdin, sys.Stdout, acpserver.Options{
					Service: service, Agent: agent, Log: slog.New(slog.NewTextHandler(sys.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn})),
					Commands: func(ctx context.Context, in work.Input) ([]app.Command, error) {
						return ask(ctx, service, "chela.session.commands", (*app.App).SessionCommands, in)
					},
					Decide: func(ctx context.Context, verdict app.Verdict) error {
						_, err := ask(ctx, service, "chela.decide", (*app.App).Decide, verdict)
						return err
					},
				})
			})
		},
	}
	to.register(cmd.Flags())
	cmd.Flags().StringVar(&agent, "agent", "", "the agent to talk to")
	return cmd
}
