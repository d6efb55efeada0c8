package app

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"unicode"

	"chela/internal/llm"
	"chela/internal/store"
	"chela/internal/work"
)

// Command is a chat command. It skips the queue, and works the same on every surface.
type Command struct {
	Name    string   `json:"name"`
	Aliases []string `json:"aliases,omitempty"`
	Args    string   `json:"args,omitempty"`
	Summary string   `json:"summary"`

	forGuests bool
	run       func(*App, context.Context, work.Input, string) (answer, error)
}

// answer is a command's reply, or an input to be run in its place.
type answer struct {
	reply   string
	forward *work.Input
}

func say(format string, args ...any) (answer, error) {
	return answer{reply: fmt.Sprintf(format, args...)}, nil
}

// Commands lists the chat commands.
func Commands() []Command {
	return []Command{
		{Name: "new", Args: "[model or first message]", Summary: "Start a new conversation", run: (*App).newCommand},
		{Name: "reset", Args: "[first message]", Summary: "The same as /new", run: (*App).newCommand},
		{Name: "stop", Summary: "Stop the work in progress and the messages that wait", run: (*App).stopCommand},
		{Name: "compact", Args: "[what to keep]", Summary: "Summarise the conversation to free up context", run: (*App).compactCommand},
		{Name: "model", Aliases: []string{"models"}, Args: "[name or default]", Summary: "Show or choose this session's model", run: (*App).modelCommand},
		{Name: "think", Aliases: []string{"thinking", "t"}, Args: "[level or default]", Summary: "Show or set how hard the model reasons", run: (*App).thinkCommand},
		{Name: "queue", Args: "[mode or default]", Summary: "Show or set what a message does while the agent is busy", run: (*App).queueCommand},
		{Name: "status", Summary: "Show this session's model, context and queue", run: (*App).statusCommand},
		{Name: "usage", Summary: "Show tokens and cost", run: (*App).usageCommand},
		{Name: "help", Aliases: []string{"commands"}, Summary: "List these commands", forGuests: true, run: (*App).helpCommand},
	}
}

// findCommand reads a message as a command. Any other text that begins with a slash, such as a
// path, is for the model.
func (a *App) findCommand(in work.Input) (command Command, args string, ok bool) {
	if in.Compact || in.Lane != work.Chat || len(in.Message.Content) != 1 {
		return Command{}, "", false
	}
	word := strings.TrimSpace(in.Message.Content[0].Text)
	if end := strings.IndexFunc(word, unicode.IsSpace); end >= 0 {
		word, args = word[:end], strings.TrimSpace(word[end:])
	}
	if slices.ContainsFunc(a.Config().Session.ResetTriggers, func(trigger string) bool { return strings.EqualFold(trigger, word) }) {
		word = "/new"
	}
	name, slash := strings.CutPrefix(word, "/")
	if !slash {
		return Command{}, "", false
	}
	name = strings.ToLower(strings.TrimSuffix(name, ":"))
	for _, command := range Commands() {
		if command.Name == name || slices.Contains(command.Aliases, name) {
			return command, args, true
		}
	}
	return Command{}, "", false
}

// chatCommands holds the ids of the commands in progress, so that one sent twice at once runs once.
type chatCommands struct{ running sync.Map }

// runCommand carries a command out and settles its input, unless it returns another to run.
func (a *App) runCommand(ctx context.Context, command Command, in work.Input, args string, receipt *Receipt) (*work.Input, error) {
	done := make(chan struct{})
	for {
		twin, busy := a.chat.running.LoadOrStore(in.ID, done)
		if !busy {
			break
		}
		<-twin.(chan struct{})
	}
	defer close(done)
	defer a.chat.running.Delete(in.ID)
	switch known, err := a.store.Known(in); {
	case errors.Is(err, store.ErrIDTaken):
		return nil, invalid("%w", err)
	case !errors.Is(err, store.ErrNotFound):
		receipt.At, receipt.Duplicate = known.At, known.Duplicate
		return nil, err
	}

	result, err := answer{}, fmt.Errorf("only the owner may use /%s", command.Name)
	if in.From.Owner || command.forGuests {
		result, err = command.run(a, ctx, in, args)
	}
	outcome := work.Outcome{Status: work.OK, Reply: result.reply, StopReason: llm.StopEnd}
	switch {
	case err != nil:
		outcome = work.Outcome{Status: work.Failed, Cause: work.CauseConfig, Error: a.Secrets.Mask(err.Error())}
	case result.forward != nil:
		return result.forward, nil
	}
	return nil, a.runner.Settle(in, outcome)
}

func (a *App) helpCommand(context.Context, work.Input, string) (answer, error) {
	var lines []string
	for _, c := range Commands() {
		lines = append(lines, fmt.Sprintf("%s: %s", strings.TrimSpace("/"+c.Name+" "+c.Args), c.Summary))
	}
	return say("%s", strings.Join(lines, "\n"))
}
