package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/pflag"

	"github.com/spf13/cobra"

	"chela/internal/api"
)

// commonFlags holds the flags that most commands share: which chela does the work, and whether to print JSON.
type commonFlags struct {
	sys *System
	target
	asJSON bool
	// existingOnly keeps the command from creating a state folder where there is none.
	existingOnly bool
}

// action is the work of a command that uses a connection. It returns errReported together with a
// result that describes a failure; with any other error, the result is not printed.
type action func(ctx context.Context, conn api.Conn, args []string) (result, error)

// localAction is the work of a command that needs no connection, or opens its own. Its errors are as for action.
type localAction func(ctx context.Context, args []string) (result, error)

func (c *commonFlags) register(flags *pflag.FlagSet) {
	c.target.register(flags)
	c.registerJSON(flags)
}

func (c *commonFlags) registerJSON(flags *pflag.FlagSet) {
	flags.BoolVar(&c.asJSON, "json", false, "print JSON")
}

// group returns a command whose subcommands inherit the flags.
func (c *commonFlags) group(use, short string) *cobra.Command {
	cmd := group(use, short)
	c.register(cmd.PersistentFlags())
	return cmd
}

// command returns a command that connects, runs do and prints its result.
func (c *commonFlags) command(use, short string, args cobra.PositionalArgs, do action, aliases ...string) *cobra.Command {
	return &cobra.Command{Use: use, Short: short, Args: args, Aliases: aliases, RunE: func(cmd *cobra.Command, args []string) error {
		open := c.sys.openLocal
		if c.existingOnly {
			open = c.sys.openExisting
		}
		conn, err := c.sys.connectOr(cmd.Context(), c.target, open)
		if err != nil {
			return err
		}
		return errors.Join(c.print(do(cmd.Context(), conn, args)), conn.Close())
	}}
}

// run returns a command's RunE, which runs do and prints its result.
func (c *commonFlags) run(do localAction) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error { return c.print(do(cmd.Context(), args)) }
}

// withResult makes cmd run do and print its result, and gives it the flag --json.
func withResult(sys *System, cmd *cobra.Command, do localAction) *cobra.Command {
	c := &commonFlags{sys: sys}
	c.registerJSON(cmd.Flags())
	cmd.RunE = c.run(do)
	return cmd
}

// print prints what an action returned, and returns the error that the command ends with.
func (c *commonFlags) print(r result, err error) error {
	if err != nil && !errors.Is(err, errReported) {
		return err
	}
	return cmp.Or(c.sys.print(r, c.asJSON), err)
}

// callOp calls an operation, and returns its answer as a result whose text comes from format.
func callOp[Q, A any](ctx context.Context, conn api.Conn, op api.Op[Q, A], request Q, format func(A) string) (result, error) {
	answer, err := op.Call(ctx, conn, request)
	if err != nil {
		return result{}, err
	}
	return result{answer, format(answer)}, nil
}

// callReport is callOp for an operation whose answer formats itself.
func callReport[Q any, A fmt.Stringer](ctx context.Context, conn api.Conn, op api.Op[Q, A], request Q) (result, error) {
	return callOp(ctx, conn, op, request, func(answer A) string { return answer.String() + "\n" })
}
