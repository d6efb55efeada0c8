package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
)

func gatewayCallCommand(sys *System) *cobra.Command {
	var (
		to        target
		params    string
		final     bool
		timeoutMs int32
	)
	cmd := &cobra.Command{
		Use:     "call METHOD",
		Short:   "Send the gateway one request and print the answer",
		Example: `  chela gateway call chat.history --params '{"sessionKey": "main", "limit": 5}'`,
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := json.Unmarshal([]byte(params), new(map[string]json.RawMessage)); err != nil {
				return usageError(`--params must be a JSON object, such as '{"limit": 5}': %v`, err)
			}
			ctx := cmd.Context()
			if timeoutMs > 0 {
				var cancel context.CancelFunc
				ctx, cancel = context.WithTimeout(ctx, time.Duration(timeoutMs)*time.Millisecond)
				defer cancel()
			}
			err := sys.callGateway(ctx, to, args[0], json.RawMessage(params), final)
			if errors.Is(err, context.DeadlineExceeded) {
				return fmt.Errorf("the gateway did not answer within %d ms (--timeout); what it has begun goes on", timeoutMs)
			}
			return err
		},
	}
	flags := cmd.Flags()
	to.registerGateway(flags)
	flags.StringVar(&params, "params", "{}", "the parameters, as a JSON object")
	flags.BoolVar(&final, "expect-final", false, "wait for the second response of a method that has two, such as agent")
	flags.Int32Var(&timeoutMs, "timeout", 0, "give up after this many milliseconds")
	flags.Bool("json", true, "print JSON, which this command always does")
	return cmd
}

func (sys *System) callGateway(ctx context.Context, to target, method string, params json.RawMessage, final bool) error {
	remote, err := sys.requireGateway(ctx, to)
	if err != nil {
		return err
	}
	defer remote.Close()
	var payload json.RawMessage
	if final {
		err = remote.CallFinal(ctx, method, params, &payload)
	} else {
		err = remote.Call(ctx, method, params, &payload)
	}
	if err != nil {
		return err
	}
	return printJSON(sys.Stdout, payload)
}
