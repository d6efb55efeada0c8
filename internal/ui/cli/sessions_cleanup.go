package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"chela/internal/api"
	"chela/internal/base/texts"
)

func (s *sessions) cleanupCommand() *cobra.Command {
	var request api.CleanupRequest
	cmd := &cobra.Command{
		Use:   "cleanup",
		Short: "List or delete the conversations that are past the limits of session.maintenance",
		Args:  cobra.NoArgs,
		RunE: s.connected(func(ctx context.Context, _ []string) error {
			if s.agent != "" {
				return usageError("the limits cover all agents together, so --agent does not apply")
			}
			result, err := api.CleanUpSessions.Call(ctx, s.conn, request)
			if err != nil {
				return err
			}
			if s.asJSON {
				return printJSON(s.sys.Stdout, result)
			}
			s.printCleanup(result)
			return nil
		}),
	}
	cmd.Flags().BoolVar(&request.DryRun, "dry-run", false, "only list them, whatever session.maintenance.mode says")
	cmd.Flags().BoolVar(&request.Enforce, "enforce", false, "delete them for good, whatever session.maintenance.mode says")
	return cmd
}

func (s *sessions) printCleanup(result api.CleanupResult) {
	for _, o := range result.Conversations {
		what := o.Key + ", last used"
		if o.Reset {
			what = api.IDPrefix + o.ID + " of " + o.Key + ", reset"
		}
		fmt.Fprintf(s.sys.Stdout, "%s on %s (%s)\n", texts.Printable(what), o.Since.Format(time.DateOnly), o.Limit)
	}
	switch n := len(result.Conversations); {
	case n == 0:
		fmt.Fprintln(s.sys.Stdout, "No conversation is past a limit of session.maintenance.")
	case result.Deleted:
		fmt.Fprintf(s.sys.Stdout, "Deleted: %d.\n", n)
	default:
		fmt.Fprintf(s.sys.Stdout, "Past a limit: %d. Nothing was deleted; `chela sessions cleanup --enforce` does that.\n", n)
	}
}
