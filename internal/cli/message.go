package cli

import (
	"context"
	"fmt"
	"log/slog"
	"strconv"

	"github.com/spf13/cobra"

	"chela/internal/app"
	"chela/internal/store"
	"chela/internal/work"
)

func messageCommand(sys *System) *cobra.Command {
	var f reportFlags
	cmd := f.group("message", "Send to a chat yourself, and see what has not been sent")
	cmd.AddCommand(messageSendCommand(sys, &f), &cobra.Command{
		Use: "list", Short: "Show the messages that are waiting or could not be delivered", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return sys.using(cmd.Context(), f.target, func(service app.Service) error {
				report, err := ask(cmd.Context(), service, "channels.status", (*app.App).Channels, struct{}{})
				if err != nil {
					return err
				}
				return sys.show(unsent(report.Unsent), f.asJSON)
			})
		},
	}, &cobra.Command{
		Use: "retry ID", Short: "Send a failed message again", Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			id, err := strconv.ParseInt(args[0], 10, 64)
			if err != nil {
				return usageError("%q is not a number; `chela message list` shows the ids", args[0])
			}
			return sys.deliver(cmd.Context(), f, func(service app.Service) (store.Delivery, error) {
				return ask(cmd.Context(), service, "chela.message.retry", (*app.App).RetryMessage, struct{ ID int64 }{id})
			})
		},
	})
	return cmd
}

func messageSendCommand(sys *System, f *reportFlags) *cobra.Command {
	var out work.Outgoing
	var dryRun bool
	cmd := &cobra.Command{
		Use: "send", Short: "Send a text or files to a chat", Args: cobra.NoArgs,
		Example: `  chela message send -m "The backup is done"                # to the owner
  chela message send --channel telegram -t 12345 --media report.pdf`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx := cmd.Context()
			for i, path := range out.Files {
				out.Files[i] = sys.path(path)
			}
			if !dryRun {
				return sys.deliver(ctx, *f, func(service app.Service) (store.Delivery, error) {
					return ask(ctx, service, "chela.message.send", (*app.App).SendMessage, out)
				})
			}
			return sys.using(ctx, f.target, func(service app.Service) (err error) {
				if out.Route, err = ask(ctx, service, "chela.address", (*app.App).ResolveRoute, out.Route); err != nil {
					return err
				}
				return sys.show(delivery{State: "not sent (--dry-run)", Message: out}, f.asJSON)
			})
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&out.Route.Channel, "channel", "", "telegram, discord or slack, if several are switched on")
	flags.StringVar(&out.Route.Account, "account", "", "the account to send from")
	flags.StringVarP(&out.Route.To, "target", "t", "", "a chat's id, or user:ID (default the owner)")
	flags.StringVar(&out.Route.Thread, "thread-id", "", "the topic or thread")
	flags.StringVar(&out.Route.Message, "reply-to", "", "a message to quote")
	flags.StringVarP(&out.Text, "message", "m", "", "the text, in Markdown")
	flags.StringArrayVar(&out.Files, "media", nil, "a file to attach; may be given several times")
	flags.BoolVar(&out.Silent, "silent", false, "send with no notification")
	flags.BoolVar(&dryRun, "dry-run", false, "show where it would go, and send nothing")
	return cmd
}

// sendMeanwhile has this process work through the outbox until stop, if it has no gateway to do that.
func sendMeanwhile(ctx context.Context, service app.Service) (stop func()) {
	if local, ok := service.(*app.App); ok {
		return newHub(local, slog.New(slog.DiscardHandler)).StartSending(ctx)
	}
	return func() {}
}

// deliver puts something in the outbox and reports how it went.
func (sys *System) deliver(ctx context.Context, f reportFlags, post func(app.Service) (store.Delivery, error)) error {
	return sys.using(ctx, f.target, func(service app.Service) error {
		defer sendMeanwhile(ctx, service)()
		d, err := post(service)
		if err == nil {
			err = sys.show(delivery(d), f.asJSON)
		}
		if err == nil && d.State == store.Undelivered {
			return &exitError{status: exitFailed}
		}
		return err
	})
}

type delivery store.Delivery

func (d delivery) String() string {
	to := d.Message.Route.Channel + " " + d.Message.Route.To
	switch d.State {
	case store.Sent:
		return "Sent to " + to + "."
	case store.Undelivered:
		return fmt.Sprintf("Not delivered to %s: %s", to, d.Error)
	case store.Pending:
		return fmt.Sprintf("Not sent to %s yet; a running gateway keeps trying. %s", to, d.Error)
	default:
		return "To " + to + ": " + d.State
	}
}
