package cli

import (
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"chela/internal/api"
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
			path := sys.Env["PATH"]
			if sys.isRemote(to) {
				path = ""
			}
			return sys.withConnection(cmd.Context(), to, func(conn api.Conn) error {
				return acpserver.Serve(ctx, sys.Stdin, sys.Stdout, acpserver.Options{
					Conn: conn, Agent: agent, Path: path, Log: slog.New(slog.NewTextHandler(sys.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn})),
				})
			})
		},
	}
	to.register(cmd.Flags())
	cmd.Flags().StringVar(&agent, "agent", "", "the agent to talk to")
	return cmd
}
