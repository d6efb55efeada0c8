package cli

import (
	"context"
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"chela/internal/app"
	"chela/internal/store"
)

func pairingCommand(sys *System) *cobra.Command {
	var f reportFlags
	var owner bool
	// run gives do the arguments, the last of which is a code or an id if who is set.
	run := func(who bool, do func(context.Context, app.Service, app.PairingQuery) (fmt.Stringer, error)) func(*cobra.Command, []string) error {
		return func(cmd *cobra.Command, args []string) error {
			var q app.PairingQuery
			if who {
				q.Who, args = args[len(args)-1], args[:len(args)-1]
			}
			if q.Channel = append(args, "")[0]; cmd.Flags().Changed("owner") {
				q.Owner = &owner
			}
			return sys.using(cmd.Context(), f.target, func(service app.Service) error {
				report, err := do(cmd.Context(), service, q)
				if err != nil {
					return err
				}
				return sys.show(report, f.asJSON)
			})
		}
	}
	approve := &cobra.Command{
		Use: "approve [CHANNEL] CODE", Short: "Let a sender in", Args: cobra.RangeArgs(1, 2),
		Long: "Let a sender in. While the channel has no owner, they become it; after that they are a guest, unless --owner says otherwise.",
		RunE: run(true, func(ctx context.Context, service app.Service, q app.PairingQuery) (fmt.Stringer, error) {
			p, err := ask(ctx, service, "chela.pairing.approve", (*app.App).ApprovePairing, q)
			return approved(p), err
		}),
	}
	approve.Flags().BoolVar(&owner, "owner", false, "make them the owner, with your files and your shell; --owner=false never does")
	cmd := f.group("pairing", "Decide who may write to your bots")
	cmd.AddCommand(approve, &cobra.Command{
		Use: "list [CHANNEL]", Short: "Show who is waiting, and who has been let in", Args: cobra.MaximumNArgs(1),
		RunE: run(false, func(ctx context.Context, service app.Service, q app.PairingQuery) (fmt.Stringer, error) {
			all, err := ask(ctx, service, "chela.pairing.list", (*app.App).Pairings, q)
			report := pairings{Requests: []store.Pairing{}, Approved: []store.Pairing{}}
			for _, p := range all {
				if p.Code != "" {
					report.Requests = append(report.Requests, p)
				} else {
					report.Approved = append(report.Approved, p)
				}
			}
			return report, err
		}),
	}, &cobra.Command{
		Use: "revoke [CHANNEL] ID", Short: "Shut a sender out again, or turn a code down", Args: cobra.RangeArgs(1, 2),
		RunE: run(true, func(ctx context.Context, service app.Service, q app.PairingQuery) (fmt.Stringer, error) {
			gone, err := ask(ctx, service, "chela.pairing.revoke", (*app.App).RevokePairing, q)
			return revoked(gone), err
		}),
	})
	return cmd
}

type (
	approved store.Pairing
	revoked  []store.Pairing
	pairings struct {
		Requests []store.Pairing `json:"requests"`
		Approved []store.Pairing `json:"approved"`
	}
)

func person(p store.Pairing) string { return fmt.Sprintf("%q (%s %s)", p.Name, p.Channel, p.Sender) }

func (p approved) String() string {
	if p.Owner {
		return person(store.Pairing(p)) + " is let in as the OWNER: they can use your files, your commands and your memory."
	}
	return person(store.Pairing(p)) + " is let in as a guest, who can talk and use the web tools."
}

func (gone revoked) String() string {
	var lines []string
	for _, p := range gone {
		lines = append(lines, person(p)+" is shut out.")
	}
	return strings.Join(lines, "\n")
}

func (r pairings) String() string {
	if len(r.Requests)+len(r.Approved) == 0 {
		return "Nobody is waiting, and nobody has been paired. Write to your bot to get a code."
	}
	var out strings.Builder
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "STATE\tCHANNEL\tID\tSINCE\tNAME")
	for _, p := range append(r.Requests, r.Approved...) {
		state := "guest"
		if p.Code != "" {
			state = "waiting, code " + p.Code
		} else if p.Owner {
			state = "owner"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", state, p.Channel, p.Sender, p.Since.Local().Format("2006-01-02 15:04"), p.Name)
	}
	_ = table.Flush() // into memory
	return strings.TrimRight(out.String(), "\n")
}
