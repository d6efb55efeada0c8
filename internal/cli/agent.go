package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"chela/internal/app"
	"chela/internal/llm"
	"chela/internal/picture"
	"chela/internal/texts"
	"chela/internal/work"
)

const (
	maxMessageBytes = 20 << 20
	maxTimeout      = 365 * 24 * 60 * 60
	stdinPatience   = 2 * time.Second
)

type agentFlags struct {
	turnFlags
	message, messageFile string
	images               []string
	timeout              int
	unlimited, asJSON    bool
	deliver              bool
	route                work.Route
}

func agentCommand(sys *System) *cobra.Command {
	var f agentFlags
	cmd := &cobra.Command{
		Use:   "agent -m TEXT",
		Short: "Send one message and print the reply",
		Long:  "Send one message and print the reply. What is piped in joins the message.",
		Example: `  chela agent -m "What is in this folder?" --workspace .
  git diff | chela agent -m "Review this" --session-id review`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("unexpected argument %q; give the message with -m, in quotes", texts.Line(args[0], 40))
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			f.unlimited = f.timeout == 0 && cmd.Flags().Changed("timeout")
			outcome, err := f.run(cmd.Context(), sys)
			if !f.asJSON {
				return err
			}
			if outcome.Status == "" {
				outcome = refusal(err)
			}
			return errors.Join(err, printJSON(sys.Stdout, f.report(outcome)))
		},
	}
	flags := cmd.Flags()
	f.register(flags)
	flags.StringVarP(&f.message, "message", "m", "", "the `text` of the message")
	flags.StringVar(&f.messageFile, "message-file", "", "a text `file` that holds the message")
	flags.StringArrayVar(&f.images, "image", nil, "a picture `file` to attach; may be given several times")
	flags.IntVar(&f.timeout, "timeout", 0, "time limit in `seconds`, or 0 for none (default agents.defaults.timeoutSeconds)")
	flags.BoolVar(&f.deliver, "deliver", false, "also send the reply to a chat: the owner's, unless --reply-to names one")
	flags.StringVar(&f.route.Channel, "reply-channel", "", "the `channel` to deliver through")
	flags.StringVar(&f.route.Account, "reply-account", "", "the `account` to deliver from")
	flags.StringVar(&f.route.To, "reply-to", "", "the `chat` to deliver to")
	flags.StringVar(&f.route.Channel, "channel", "", "the same as --reply-channel")
	flags.StringVarP(&f.route.To, "to", "t", "", "the same as --reply-to")
	flags.BoolVar(&f.asJSON, "json", false, "print JSON")
	return cmd
}

// run returns the zero outcome for a message that got no turn.
func (f *agentFlags) run(ctx context.Context, sys *System) (_ work.Outcome, err error) {
	if f.timeout < 0 || f.timeout > maxTimeout {
		return work.Outcome{}, usageError("--timeout must be 0, for no limit, or up to %d seconds", maxTimeout)
	}
	content, err := f.content(sys)
	if err != nil {
		return work.Outcome{}, err
	}
	service, err := sys.connect(ctx, f.target)
	if err != nil {
		return work.Outcome{}, err
	}
	defer func() { err = errors.Join(err, service.Close()) }()
	template, err := f.template(ctx, sys, service)
	if err != nil {
		return work.Outcome{}, err
	}
	if f.deliver {
		if template.Route, err = ask(ctx, service, "chela.address", (*app.App).ResolveRoute, f.route); err != nil {
			return work.Outcome{}, err
		}
		template.Delivery = work.DeliverReplies
		defer sendMeanwhile(ctx, service)()
	} else if f.route != (work.Route{}) {
		return work.Outcome{}, usageError("a chat to reply to needs --deliver")
	}
	if template.TimeoutSeconds = f.timeout; f.unlimited {
		template.TimeoutSeconds = -1
	}
	// A gateway's session may be busy with others' messages, and this one wants a reply of its own.
	// Locally, the only run that it can join is one that was cut off, which it should redirect.
	template.Mode = work.Followup
	if _, local := service.(*app.App); local {
		template.Mode = work.Steer
	}

	display := sys.newScreen(!f.asJSON && isTerminal(sys.Stdout))
	if f.asJSON {
		display.out, display.quiet = io.Discard, true
	}
	signals, release := catchSignals()
	defer release()
	t := startTurn(ctx, service, withMessage(template, content...), display)
	interrupted := false
	if sys.awaitTurn(ctx, service, t, display, signals) {
		release() // so that a second one ends the process at once
		t.stop(ctx, service)
		interrupted = t.failure() != nil
	}
	display.settle(t)
	if interrupted {
		return t.outcome, &exitError{status: exitInterrupted, err: errors.New("interrupted")}
	}
	return t.outcome, t.failure()
}

// refusal stands in for the outcome of a message that got no turn, so that --json always prints one.
func refusal(err error) work.Outcome {
	o := work.Outcome{Status: work.Failed, Cause: work.CauseInternal, Error: fmt.Sprint(err)}
	switch exitStatus(err) {
	case exitUsage:
		o.Cause = work.CauseConfig
	case exitInterrupted:
		o.Status, o.Cause = work.Aborted, work.CauseStopped
	}
	return o
}

// report has both of OpenClaw's shapes, unless --local asks for the inner one: scripts read either,
// and whether a gateway happens to be running must not change what they get.
func (f *agentFlags) report(o work.Outcome) any {
	result := app.ResultOf(o)
	if f.local {
		return result
	}
	summary := "completed"
	if o.Status != work.OK {
		summary = o.Error
	}
	return struct {
		RunID   string      `json:"runId"`
		Status  work.Status `json:"status"`
		Summary string      `json:"summary"`
		Inner   app.Result  `json:"result"`
		app.Result
	}{o.RunID, o.Status, summary, result, result}
}

// content gathers the message from the flags and from stdin.
func (f *agentFlags) content(sys *System) ([]llm.Block, error) {
	parts := []string{f.message}
	if f.messageFile != "" {
		data, err := readFile(sys.path(f.messageFile), maxMessageBytes)
		if err != nil {
			return nil, usageError("--message-file: %w", err)
		}
		parts = append(parts, texts.Decode(data))
	}
	if !isTerminal(sys.Stdin) {
		data, err := f.piped(sys)
		if err != nil {
			return nil, usageError("standard input: %w", err)
		}
		parts = append(parts, texts.Decode(data))
	}

	var text string
	for _, part := range parts {
		if strings.ContainsRune(part, 0) {
			return nil, usageError("the message is binary data, not text; attach a picture with --image")
		}
		if strings.TrimSpace(part) != "" {
			text += "\n\n" + strings.TrimRight(part, "\r\n")
		}
	}
	var content []llm.Block
	if text != "" {
		content = append(content, llm.Text(text[2:]))
	}
	for _, path := range f.images {
		data, err := readFile(sys.path(path), picture.MaxFileBytes)
		if err != nil {
			return nil, usageError("--image: %w", err)
		}
		image, err := picture.Prepare(data)
		if err != nil {
			return nil, usageError("--image %s: %w", path, err)
		}
		content = append(content, image)
	}
	if len(content) == 0 {
		return nil, usageError("there is no message; give one with -m TEXT, or pipe it in")
	}
	return content, nil
}

// piped reads stdin to its end, however slow the command that feeds it. But Node and sshd hand a
// child a socket that they never close, so a silent one is given up on if there is a message anyway.
func (f *agentFlags) piped(sys *System) ([]byte, error) {
	var (
		data []byte
		err  error
	)
	began, done := make(chan struct{}), make(chan struct{})
	go func() { // a read cannot be cancelled, so this may last until the process ends
		defer close(done)
		in := bufio.NewReader(sys.Stdin)
		_, _ = in.Peek(1) // readAll meets the same error
		close(began)
		data, err = readAll(in, maxMessageBytes)
	}()
	var limit <-chan time.Time
	if f.timeout > 0 {
		limit = time.After(time.Duration(f.timeout) * time.Second)
	}
	for patience := time.After(stdinPatience); ; {
		select {
		case <-done:
			return data, err
		case <-limit:
			return nil, errors.New("it did not end within --timeout, so nothing was sent; if there is none, add </dev/null")
		case <-patience:
		}
		select {
		case <-began:
		default:
			if isSocket(sys.Stdin) && (f.message != "" || f.messageFile != "") {
				fmt.Fprintln(sys.Stderr, "Standard input is silent; going on without it. Add </dev/null to save the wait.")
				return nil, nil
			}
		}
		fmt.Fprintln(sys.Stderr, "Reading standard input until it ends. If there is none, add </dev/null.")
	}
}

func isSocket(stream io.Reader) bool {
	file, ok := stream.(*os.File)
	if !ok {
		return false
	}
	info, err := file.Stat()
	return err == nil && info.Mode()&os.ModeSocket != 0
}

func readFile(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.Size() > limit {
		return nil, fmt.Errorf("%s: %w", path, tooLarge(limit))
	}
	return readAll(file, limit)
}

func readAll(r io.Reader, limit int64) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, limit+1))
	if int64(len(data)) > limit {
		return nil, tooLarge(limit)
	}
	return data, err
}

func tooLarge(limit int64) error {
	return fmt.Errorf("it is larger than the limit of %d MiB", limit>>20)
}
