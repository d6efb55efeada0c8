package cli

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"chela/internal/api"
	"chela/internal/core/work"
	"chela/internal/store"
)

func usageCommand(sys *System) *cobra.Command {
	var (
		to     target
		days   int
		asJSON bool
	)
	cmd := &cobra.Command{
		Use:   "usage",
		Short: "Report tokens and cost by day, model and session",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if days < 1 {
				return usageError("--days must be 1 or more")
			}
			conn, err := sys.connectToExisting(cmd.Context(), to)
			if err != nil {
				return err
			}
			report, err := api.GetUsage.Call(cmd.Context(), conn, api.UsageRequest{Days: days})
			if err = errors.Join(err, conn.Close()); err != nil {
				return err
			}
			if asJSON {
				return printJSON(sys.Stdout, report)
			}
			return printUsage(sys.Stdout, report)
		},
	}
	to.register(cmd.Flags())
	cmd.Flags().IntVar(&days, "days", 30, "how many days to report, today included")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func printUsage(w io.Writer, report store.UsageReport) error {
	const maxSessions = 10
	if report.Total.Calls == 0 {
		_, err := fmt.Fprintf(w, "No model has been used since %s.\n", report.Since)
		return err
	}
	var aligned strings.Builder
	table := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	section := func(title string, rows ...store.Spend) {
		fmt.Fprintf(table, "%s\tCALLS\tINPUT\tCACHE READ\tCACHE WRITE\tOUTPUT\tCOST\n", title)
		for _, r := range rows {
			cost := "-"
			if r.Cost > 0 {
				cost = fmt.Sprintf("$%.4f", r.Cost)
			}
			fmt.Fprintf(table, "%s\t%d\t%d\t%d\t%d\t%d\t%s\n", r.Name, r.Calls, r.Input, r.CacheRead, r.CacheWrite, r.Output, cost)
		}
	}
	report.Total.Name = "total"
	section("DAY", append(report.ByDay, report.Total)...)
	fmt.Fprintln(table, "\t\t\t\t\t\t")
	section("MODEL", report.ByModel...)
	fmt.Fprintln(table, "\t\t\t\t\t\t")
	section("SESSION", report.BySession[:min(len(report.BySession), maxSessions)]...)
	if len(report.BySession) > maxSessions {
		fmt.Fprintf(table, "These are the %d dearest sessions; --json lists more.\n", maxSessions)
	}
	err := table.Flush()
	for line := range strings.Lines(aligned.String()) { // the gaps have cells, so that the sections line up
		fmt.Fprintln(w, strings.TrimRight(line, " \n"))
	}
	if report.UnpricedTokens > 0 {
		assumed := work.AssumedPrice()
		fmt.Fprintf(w, "\nThe costs leave out %d tokens of models with no known price.\nSpending ceilings count those at $%g in and $%g out for a million.\n",
			report.UnpricedTokens, assumed.Input, assumed.Output)
	}
	return err
}
