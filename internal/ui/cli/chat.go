package cli

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"chela/internal/api"
	"chela/internal/core/llm"
	"chela/internal/core/work"
)

func chatCommand(sys *System) *cobra.Command {
	c := &chat{turnFlags: newTurnFlags(sys)}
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

// chat is a conversation: in the terminal chat where there is a terminal for it, and else line by line.
type chat struct {
	*turnFlags
	conn connection
}

func (c *chat) run(ctx context.Context) (err error) {
	if err := c.sys.firstRun(ctx, c.turnFlags); err != nil {
		return err
	}
	if c.conn, err = c.sys.connect(ctx, c.target); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, c.conn.Close()) }()
	template, err := c.template(ctx, c.conn)
	if err != nil {
		return err
	}
	agent, err := c.agent(ctx, template.SessionKey)
	if err != nil {
		return err
	}
	// A session may have a model of its own, so a missing default stops only a new one.
	if session, _ := api.FindSession.Call(ctx, c.conn, api.FindRequest{Name: template.SessionKey}); agent.Problem != "" && c.model == "" && session.Settings.Model == "" {
		return usageError("%s", agent.Problem)
	}

	if isTerminal(c.sys.Stdin) {
		template = c.offerRepository(ctx, template)
	}
	if c.sys.hasFullTerminal() {
		return c.inTerminal(ctx, template)
	}
	return c.lineByLine(ctx, template)
}

func (c *chat) agent(ctx context.Context, sessionKey string) (api.AgentStatus, error) {
	status, err := api.GetStatus.Call(ctx, c.conn, struct{}{})
	for _, agent := range status.Agents {
		if agent.ID == work.AgentOf(sessionKey) {
			return agent, nil
		}
	}
	return api.AgentStatus{}, err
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
	if _, err := api.FindSession.Call(ctx, c.conn, api.FindRequest{Name: key}); err != nil {
		if yes, _ := c.sys.dialogue().confirm(ctx, "Work in this repository, "+root+"?", false); !yes { // leaving is a no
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

// lineByLine sends each line once the one before is answered.
func (c *chat) lineByLine(ctx context.Context, template work.Input) (failed error) {
	signals, release := catchSignals()
	defer release()
	keyboard, display, watched := c.sys.newKeyboard(ctx), c.sys.newScreen(true), isTerminal(c.sys.Stdin)
	defer keyboard.close()
	if watched {
		g, err := api.GetSessionSummary.Call(ctx, c.conn, template)
		if err != nil {
			return err
		}
		display.say("chela, with %s in %s", g.Model, g.Workspace)
		if g.Session.Entries > 0 {
			display.say("Going on with %q; /new starts afresh.", g.Session.Title)
		}
		display.say("/help lists the commands. Ctrl-C stops the agent; Ctrl-D or /exit leaves.")
		defer fmt.Fprintln(c.sys.Stderr)
	}
	for {
		if watched {
			fmt.Fprint(c.sys.Stderr, "\n> ")
		}
		var text string
		select {
		case line, ok := <-keyboard.lines():
			if !ok {
				return cmp.Or(keyboard.err, failed)
			}
			text = strings.TrimSpace(line)
		case <-signals:
			return errInterrupted
		}
		switch strings.ToLower(text) {
		case "":
			continue
		case "/exit", "/quit":
			return failed
		}
		t := startTurn(ctx, c.conn, withMessage(template, llm.Text(text)), display.show)
		signal := keyboard.attend(ctx, c.conn, t, display, signals)
		if signal != nil {
			t.stop(ctx, c.conn)
		}
		// A failure decides the exit status only where nobody is watching.
		if err := display.report(t); !watched {
			failed = cmp.Or(failed, err)
		}
		if signal != nil && (signal != os.Interrupt || !watched) {
			return errInterrupted
		}
	}
}
