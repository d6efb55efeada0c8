package cli

import (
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
	maxImageBytes   = 100 << 20 // before it is shrunk
)

type agentFlags struct {
	turnFlags
	message, messageFile string
	images               []string
	timeout              int
	asJSON               bool
}

func agentCommand(sys *System) *cobra.Command {
	var f agentFlags
	cmd := &cobra.Command{
		Use:   "agent -m TEXT",
		Short: "Send one message and print the reply",
		Long:  "Send one message and print the reply. What is piped in joins the message.",
		Example: `  chela agent -m "What is in this folder?" --workspace .
  git diff | chela agent -m "Review this" --session-id review`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			switch {
			case f.timeout < 0:
				return usageError("--timeout must be 0, for no limit, or a number of seconds")
			case f.timeout == 0 && cmd.Flags().Changed("timeout"):
				f.timeout = -1
			}
			return f.run(cmd.Context(), sys)
		},
	}
	flags := cmd.Flags()
	f.register(flags)
	flags.StringVarP(&f.message, "message", "m", "", "the message")
	flags.StringVar(&f.messageFile, "message-file", "", "a text file that holds the message")
	flags.StringArrayVar(&f.images, "image", nil, "a picture to attach; may be given several times")
	flags.IntVar(&f.timeout, "timeout", 0, "time limit in seconds, or 0 for none (default agents.defaults.timeoutSeconds)")
	flags.BoolVar(&f.asJSON, "json", false, "print JSON")
	return cmd
}

func (f *agentFlags) run(ctx context.Context, sys *System) (err error) {
	content, err := f.content(sys)
	if err != nil {
		return err
	}
	service, err := sys.connect(ctx, f.target)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, service.Close()) }()
	template, err := f.template(ctx, sys, service)
	if err != nil {
		return err
	}
	// A gateway's session may be busy with others' messages, and this one wants a reply of its own.
	// Locally, all that can be ahead is a run that was cut off, which this message should redirect.
	template.TimeoutSeconds, template.Mode = f.timeout, work.Followup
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
	select {
	case <-t.done:
	case <-signals:
		release() // so that a second one ends the process at once
		t.stop(ctx, service)
		interrupted = t.failure() != nil
	}
	display.settle(t)
	if f.asJSON && t.err == nil {
		if err := printJSON(sys.Stdout, f.report(t.outcome)); err != nil {
			return err
		}
	}
	if interrupted {
		return &exitError{status: exitInterrupted, err: errors.New("interrupted")}
	}
	return t.failure()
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
		hint := time.AfterFunc(3*time.Second, func() {
			fmt.Fprintln(sys.Stderr, "Reading standard input until it ends. If there is none, add </dev/null.")
		})
		data, err := readAll(sys.Stdin, maxMessageBytes)
		hint.Stop()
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
		data, err := readFile(sys.path(path), maxImageBytes)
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
