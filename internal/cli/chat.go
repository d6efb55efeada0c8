package cli

import (
	"bufio"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"chela/internal/app"
	"chela/internal/llm"
	"chela/internal/texts"
	"chela/internal/work"
)

func chatCommand(sys *System) *cobra.Command {
	c := &chat{sys: sys}
	cmd := &cobra.Command{
		Use:   "chela",
		Short: "A personal AI agent that reads, edits and runs things for you",
		Long: "A personal AI agent that reads, edits and runs things for you.\n\n" +
			"With no command, chela starts a conversation, and goes on where the last one ended.",
		RunE: func(cmd *cobra.Command, _ []string) error { return c.run(cmd.Context()) },
	}
	c.register(cmd.Flags())
	cmd.SetFlagErrorFunc(suggestFlag) // every command inherits it
	return cmd
}

func suggestFlag(cmd *cobra.Command, err error) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	switch {
	case !ok:
	case strings.IndexAny(unknown.GetSpecifiedShortnames(), "0123456789") == 0:
		return fmt.Errorf("%w; write -- before a value that begins with a dash", err)
	case unknown.GetSpecifiedShortnames() == "":
		var names []string
		cmd.Flags().VisitAll(func(f *pflag.Flag) { names = append(names, f.Name) })
		if near := texts.Nearest(unknown.GetSpecifiedName(), names); near != "" {
			return fmt.Errorf("%w; did you mean --%s?", err, near)
		}
	}
	return err
}

// chat is a conversation in the terminal, line by line.
type chat struct {
	turnFlags
	sys         *System
	service     app.Service
	display     *screen
	lines       <-chan string
	readErr     error // set before lines is closed
	interactive bool
}

func (c *chat) run(ctx context.Context) (err error) {
	if err := c.sys.firstRun(ctx, &c.turnFlags); err != nil {
		return err
	}
	if c.service, err = c.sys.connect(ctx, c.target); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, c.service.Close()) }()
	c.interactive, c.display = isTerminal(c.sys.Stdin), c.sys.newScreen(true)
	template, err := c.template(ctx, c.sys, c.service)
	if err != nil {
		return err
	}
	agent, err := c.agent(ctx, template.SessionKey)
	if err != nil {
		return err
	}
	// A session may have a model of its own, so a missing default stops only a new one.
	if session, _ := c.service.Find(ctx, "", template.SessionKey); agent.Problem != "" && c.model == "" && session.Settings.Model == "" {
		return usageError("%s", agent.Problem)
	}

	reading, stopReading := context.WithCancel(ctx)
	defer stopReading()
	c.readLines(reading)
	if c.interactive {
		template = c.offerRepository(ctx, template)
		c.greet(ctx, agent, template)
	}
	return c.converse(ctx, template)
}

func (c *chat) agent(ctx context.Context, sessionKey string) (app.AgentStatus, error) {
	status, err := c.service.Status(ctx)
	for _, agent := range status.Agents {
		if agent.ID == work.AgentOf(sessionKey) {
			return agent, nil
		}
	}
	return app.AgentStatus{}, err
}

// readLines reads ahead by one line. A read from a terminal cannot be cancelled, so the goroutine
// may last until the process ends.
func (c *chat) readLines(ctx context.Context) {
	lines := make(chan string)
	c.lines = lines
	go func() {
		defer close(lines)
		scanner := bufio.NewScanner(fromUTF16(c.sys.Stdin))
		scanner.Buffer(nil, maxMessageBytes)
		for scanner.Scan() {
			line := texts.Decode(scanner.Bytes())
			if !c.interactive && strings.ContainsRune(line, 0) {
				c.readErr = usageError("standard input is binary data, not text")
				return
			}
			select {
			case lines <- line:
			case <-ctx.Done():
				return
			}
		}
		if c.readErr = scanner.Err(); errors.Is(c.readErr, bufio.ErrTooLong) {
			c.readErr = usageError("a line of standard input: %w", tooLarge(maxMessageBytes))
		}
	}()
}

// fromUTF16 converts what Windows tools pipe. The other encodings can be told line by line.
func fromUTF16(r io.Reader) io.Reader {
	in := bufio.NewReader(r)
	_, _ = in.Peek(1) // the next read meets the same error
	if start, _ := in.Peek(in.Buffered()); texts.IsUTF16(start) {
		return texts.Detect(start).NewDecoder().Reader(in)
	}
	return in
}

// messages joins the lines of a paste, which come faster than anyone types, into one message. A
// line that looks like a chat command stays by itself.
func (c *chat) messages(first string) []string {
	const pasteGap = 20 * time.Millisecond
	isCommand := func(line string) bool {
		word, slash := strings.CutPrefix(strings.TrimSpace(line), "/")
		return slash && word != "" && !strings.ContainsFunc(word, func(r rune) bool { return !unicode.IsLetter(r) })
	}
	lines := []string{first}
	for more := c.interactive && !isCommand(first); more; {
		var next string
		select {
		case next, more = <-c.lines:
		case <-time.After(pasteGap):
			more = false
		}
		if isCommand(next) {
			return []string{strings.Join(lines, "\n"), next}
		}
		if more {
			lines = append(lines, next)
		}
	}
	return []string{strings.Join(lines, "\n")}
}

// offerRepository asks whether to work in the git repository that the user stands in. Each has a
// session of its own, whose existence remembers a yes.
func (c *chat) offerRepository(ctx context.Context, template work.Input) work.Input {
	root := repositoryRoot(c.sys.Dir)
	if root == "" || c.workspace != "" || c.address.SessionID != "" || c.address.SessionKey != "" || c.url != "" {
		return template
	}
	sum := sha256.Sum256([]byte(root))
	key := work.SessionKey(work.AgentOf(template.SessionKey), fmt.Sprintf("repo:%s-%x", filepath.Base(root), sum[:4]))
	if _, err := c.service.Find(ctx, "", key); err != nil {
		fmt.Fprintf(c.sys.Stderr, "Work in this repository, %s? [y/N] ", root)
		if answer := strings.ToLower(strings.TrimSpace(<-c.lines)); answer != "y" && answer != "yes" {
			return template
		}
	}
	template.SessionKey, template.Options.Workspace = key, root
	return template
}

func repositoryRoot(dir string) string {
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, ".git")); err == nil {
			return dir
		}
	}
	return ""
}

func (c *chat) greet(ctx context.Context, agent app.AgentStatus, template work.Input) {
	session, _ := c.service.Find(ctx, "", template.SessionKey) // a new one has nothing to tell
	c.display.say("chela, with %s in %s", cmp.Or(c.model, session.Settings.Model, agent.Provider+"/"+agent.Model),
		cmp.Or(template.Options.Workspace, agent.Workspace))
	if session.Entries > 0 {
		c.display.say("Going on with %q; /new starts afresh.", session.Title)
	}
	c.display.say("/help lists the commands. Ctrl-C stops the agent; Ctrl-D or /exit leaves.")
}

// converse sends each line. At a terminal, one that is typed during a turn goes at once, to steer
// it or to stop it; from a pipe, each waits for the reply to the one before.
func (c *chat) converse(ctx context.Context, template work.Input) (err error) {
	signals, release := catchSignals()
	defer release()
	var turns []*turn
	ended, open := make(chan *turn), c.lines
	for open != nil || len(turns) > 0 {
		lines := open
		if len(turns) > 0 && !c.interactive {
			lines = nil
		} else if len(turns) == 0 && c.interactive {
			fmt.Fprint(c.sys.Stderr, "\n> ")
		}
		select {
		case line, ok := <-lines:
			if !ok {
				open, err = nil, cmp.Or(c.readErr, err)
				c.display.answer(ctx, c.service, "", true)
				continue
			}
			c.display.forget()
			if c.display.answer(ctx, c.service, line, false) {
				continue
			}
			for _, text := range c.messages(line) {
				switch text = strings.TrimSpace(text); strings.ToLower(text) {
				case "":
				case "/exit", "/quit":
					open = nil
				default:
					t := startTurn(ctx, c.service, withMessage(template, llm.Text(text)), c.display)
					turns = append(turns, t)
					go func() { <-t.done; ended <- t }()
				}
			}
		case <-c.display.asked:
			if open == nil { // nobody is left to answer
				c.display.answer(ctx, c.service, "", true)
			}
		case t := <-ended:
			turns = slices.DeleteFunc(turns, func(other *turn) bool { return other == t })
			err = cmp.Or(err, c.report(t))
		case signal := <-signals:
			if len(turns) == 0 || signal != os.Interrupt || !c.interactive {
				open, err = nil, &exitError{status: exitInterrupted}
			}
			for _, t := range slices.Backward(turns) {
				t.stop(ctx, c.service) // the newest first, so that none starts in another's place
			}
		}
	}
	if c.interactive {
		fmt.Fprintln(c.sys.Stderr)
	}
	return err
}

// report shows how a turn ended. A failure decides the exit status only where nobody is watching.
func (c *chat) report(t *turn) error {
	c.display.settle(t)
	switch err := t.failure(); {
	case err == nil, t.err == nil && t.outcome.RunID != t.in.ID && c.interactive:
	case t.outcome.Status == work.Aborted || errors.Is(err, context.Canceled):
		c.display.sayOnce("(" + cmp.Or(t.outcome.Error, "stopped") + ")") // one Ctrl-C ends every turn

	default:
		c.display.say("error: %v", err)
		if !c.interactive {
			return &exitError{status: exitStatus(err)}
		}
	}
	return nil
}
