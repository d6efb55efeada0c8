package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"chela/internal/api"
)

// reporter makes commands that each ask a chela one thing, and print the answer.
type reporter struct {
	sys *System
	target
	asJSON bool
}

// question is the work of such a command. If the answer is bad news, it comes with errReported.
type question func(ctx context.Context, conn api.Conn, args []string) (fmt.Stringer, error)

// group returns a command whose subcommands share the reporter's flags.
func (r *reporter) group(use, short string) *cobra.Command {
	cmd := group(use, short)
	r.register(cmd.PersistentFlags())
	cmd.PersistentFlags().BoolVar(&r.asJSON, "json", false, "print JSON")
	return cmd
}

func (r *reporter) command(use, short string, args cobra.PositionalArgs, put question, aliases ...string) *cobra.Command {
	return &cobra.Command{Use: use, Short: short, Args: args, Aliases: aliases, RunE: func(cmd *cobra.Command, args []string) error {
		return r.sys.using(cmd.Context(), r.target, func(conn api.Conn) error {
			answer, err := put(cmd.Context(), conn, args)
			if err != nil && !errors.Is(err, errReported) {
				return err
			}
			return cmp.Or(r.sys.show(answer, r.asJSON), err)
		})
	}}
}
