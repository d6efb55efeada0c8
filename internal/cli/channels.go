package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"chela/internal/app"
	"chela/internal/store"
	"chela/internal/texts"
)

// reportFlags are the flags of a group of commands that each ask one thing and report on it.
type reportFlags struct {
	target
	asJSON bool
}

func (f *reportFlags) group(use, short string) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: noSubcommand, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	f.register(cmd.PersistentFlags())
	cmd.PersistentFlags().BoolVar(&f.asJSON, "json", false, "print JSON")
	return cmd
}

func channelsCommand(sys *System) *cobra.Command {
	var f reportFlags
	cmd := f.group("channels", "Show the chat platforms")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return sys.using(cmd.Context(), f.target, func(service app.Service) error {
			report, err := ask(cmd.Context(), service, "channels.status", (*app.App).Channels, struct{}{})
			if err != nil {
				return err
			}
			return sys.show(channelsReport(report), f.asJSON)
		})
	}
	cmd.AddCommand(&cobra.Command{
		Use: "status", Aliases: []string{"list"}, Short: "Show each account's last good receive, its error, and what has not been sent",
		Args: cobra.NoArgs, RunE: cmd.RunE,
	})
	return cmd
}

type channelsReport app.Channels

func (r channelsReport) String() string {
	var out strings.Builder
	if len(r.Accounts) == 0 {
		out.WriteString("No channel is configured. For Telegram: chela config set channels.telegram.botToken TOKEN\n")
	} else if !r.Running {
		out.WriteString("No gateway is running, so nothing is received. Start one with `chela gateway run`.\n")
	}
	for _, a := range r.Accounts {
		state := "not connected"
		if a.Connected {
			state = "connected"
		}
		fmt.Fprintf(&out, "%s: %s\n  direct messages: %s; owner: %s\n", a.Name, state, a.DMPolicy, cmp.Or(strings.Join(a.Owners, ", "), "nobody yet"))
		if r.Running {
			fmt.Fprintf(&out, "  last good receive: %s; last message: %s\n", since(a.LastReceiveAt), since(a.LastMessageAt))
		}
		if a.LastError != "" && a.LastErrorAt.IsZero() {
			fmt.Fprintf(&out, "  error: %s\n", a.LastError)
		} else if a.LastError != "" {
			fmt.Fprintf(&out, "  last error, %s: %s\n", since(a.LastErrorAt), a.LastError)
		}
	}
	if r.Requests > 0 {
		fmt.Fprintf(&out, "%s to be let in: `chela pairing list`\n", texts.Count(r.Requests, "request"))
	}
	if len(r.Unsent) > 0 {
		fmt.Fprintf(&out, "\n%s\n", unsent(r.Unsent))
	}
	return strings.TrimRight(out.String(), "\n")
}

func since(t time.Time) string {
	if t.IsZero() {
		return "never"
	}
	return time.Since(t).Round(time.Second).String() + " ago"
}

type unsent []store.Delivery

func (all unsent) String() string {
	if len(all) == 0 {
		return "Everything has been sent."
	}
	var out strings.Builder
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "ID\tSTATE\tSINCE\tTO\tMESSAGE\tERROR")
	for _, d := range all {
		fmt.Fprintf(table, "%d\t%s\t%s\t%s %s\t%s\t%s\n", d.ID, d.State, d.CreatedAt.Local().Format("01-02 15:04"),
			d.Message.Route.Channel, texts.Line(d.Message.Route.To, 40), texts.Line(d.Message.Text, 30), d.Error)
	}
	_ = table.Flush() // into memory
	if !slices.ContainsFunc(all, func(d store.Delivery) bool { return d.State == store.Undelivered }) {
		return out.String() + "A running gateway keeps trying."
	}
	return out.String() + "`chela message retry ID` sends a failed one again."
}
