package cli

import (
	"context"
	"io"

	"github.com/spf13/cobra"

	"chela/internal/api"
	"chela/internal/store"
)

func explainCommand(sys *System) *cobra.Command {
	var (
		to      target
		query   api.RunQuery
		address api.Address
		asJSON  bool
	)
	cmd := &cobra.Command{
		Use:   "explain [RUN]",
		Short: "Show what happened in a run, and what it cost",
		Long:  "Show what happened in a run, and what it cost.\nRUN is a run's id or the start of one; without it, the latest run is meant.",
		Args:  cobra.MaximumNArgs(1),
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx := cmd.Context()
		return sys.using(ctx, to, func(conn api.Conn) error {
			if query.RunID = append(args, "")[0]; address != (api.Address{}) {
				resolved, err := api.ResolveSession.Call(ctx, conn, address)
				if err != nil {
					return err
				}
				query.SessionKey = resolved.SessionKey
			}
			if cmd.Flags().Changed("request") {
				body, err := api.GetRequestBody.Call(ctx, conn, query)
				if err == nil && isTerminal(sys.Stdout) {
					body += "\n" // a pipe gets the very bytes
				}
				if err == nil {
					_, err = io.WriteString(sys.Stdout, body)
				}
				return err
			}
			run, err := api.ExplainRun.Call(ctx, conn, query)
			if err != nil {
				return err
			}
			return sys.show(run, asJSON)
		})
	}
	flags := cmd.Flags()
	to.register(flags)
	flags.StringVar(&address.SessionID, "session-id", "", "take the latest run of this conversation")
	flags.StringVar(&address.SessionKey, "session-key", "", "take the latest run of the session with this key")
	flags.StringVar(&address.Agent, "agent", "", "the agent whose session is meant")
	flags.IntVar(&query.Request, "request", 0, "print the exact body of the run's Nth model request, counting from 1")
	flags.BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func contextCommand(sys *System) *cobra.Command {
	var (
		f            turnFlags
		next, asJSON bool
	)
	cmd := &cobra.Command{
		Use:   "context",
		Short: "Show what takes up room in a request",
		Long: "Show each section, file, skill and tool schema of a request with its size.\n" +
			"The request is the last one of the session that is named, or else of the one that was used last.\n" +
			"With --next, with a flag that changes a run, or in a new session, it is the one that would be sent next.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx := cmd.Context()
			return sys.using(ctx, f.target, func(conn api.Conn) error {
				if err := f.preferLatestSession(ctx, conn); err != nil {
					return err
				}
				in, err := f.template(ctx, sys, conn)
				if err != nil {
					return err
				}
				report, err := api.MeasureContext.Call(ctx, conn, api.ContextQuery{Input: in, Next: next || !in.Options.IsZero()})
				if err != nil {
					return err
				}
				return sys.show(report, asJSON)
			})
		},
	}
	f.register(cmd.Flags())
	cmd.Flags().BoolVar(&next, "next", false, "measure the request that would be sent next")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func (f *turnFlags) preferLatestSession(ctx context.Context, conn api.Conn) error {
	if f.address.SessionID != "" || f.address.SessionKey != "" {
		return nil
	}
	page, err := api.ListSessions.Call(ctx, conn, store.SessionFilter{Agent: f.address.Agent, Limit: 1})
	if len(page.Sessions) > 0 {
		f.address.SessionKey = page.Sessions[0].Key
	}
	return err
}
