package app

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"unicode"

	"chela/internal/core/llm"
	"chela/internal/core/transcript"
	"chela/internal/core/work"
	"chela/internal/store"
)

// Command is a chat command. It skips the queue, and works the same on every surface.
type Command struct {
	Name    string   `json:"name"`
	Aliases []string `json:"aliases,omitempty"`
	Args    string   `json:"args,omitempty"`
	Summary string   `json:"summary"`
	Source  Source   `json:"source"`

	forGuests  bool
	forOwnChat bool // a guest may use it in a session that is theirs alone
	repeatable bool // it changes nothing by itself, so it may be carried out again after a crash
	run        func(*App, context.Context, work.Input, string) (answer, error)
}

// answer is a command's reply, or an input to be run in its place.
type answer struct {
	reply   string
	forward *work.Input
	then    func() // is called once the reply is stored
}

func say(format string, args ...any) (answer, error) {
	return answer{reply: fmt.Sprintf(format, args...)}, nil
}

// Source says where a command comes from.
type Source string

// The sources. Of two commands with one name, the one from the earlier source holds.
const (
	BuiltIn    Source = "built-in"
	FromPlugin Source = "plugin"
	FromSkill  Source = "skill"
)

// Commands lists the chat commands that the session of in has, with in's options.
func (a *App) Commands(in work.Input) []Command {
	commands, set := a.withPluginCommands(builtInCommands(), in), a.skills(in)
	for _, c := range set.Commands() {
		if !slices.ContainsFunc(commands, func(other Command) bool { return other.answersTo(c.Name) }) {
			commands = append(commands, skillAsCommand(set, c))
		}
	}
	return commands
}

func (c Command) openTo(in work.Input) bool {
	return in.From.Owner || c.forGuests || c.forOwnChat && work.OneSender(in.SessionKey)
}

func (c Command) startsAfresh() bool { return c.Name == "new" || c.Name == "reset" }

func (c Command) answersTo(name string) bool {
	return c.Name == name || slices.Contains(c.Aliases, name)
}

func builtInCommands() []Command {
	commands := []Command{
		{Name: "new", Args: "[model or first message]", Summary: "Start a new conversation", forOwnChat: true, run: (*App).newCommand},
		{Name: "reset", Args: "[first message]", Summary: "The same as /new", forOwnChat: true, run: (*App).newCommand},
		{Name: "stop", Summary: "Stop the work in progress and the messages that wait", forOwnChat: true, run: (*App).stopCommand},
		{Name: "approve", Args: "[ID allow-once|allow-always|deny]", Summary: "List or answer what waits for approval", run: (*App).approveCommand},
		{Name: "compact", Args: "[what to keep]", Summary: "Summarise the conversation to free up context", repeatable: true, run: (*App).compactCommand},
		{Name: "model", Aliases: []string{"models"}, Args: "[name or default]", Summary: "Show or choose this session's model", run: (*App).modelCommand},
		{Name: "think", Aliases: []string{"thinking", "t"}, Args: "[level or default]", Summary: "Show or set how hard the model reasons", run: (*App).thinkCommand},
		{Name: "queue", Args: "[mode or default]", Summary: "Show or set what a message does while the agent is busy", run: (*App).queueCommand},
		{Name: "status", Summary: "Show this session's model, context and queue", repeatable: true, run: (*App).statusCommand},
		{Name: "usage", Summary: "Show tokens and cost", repeatable: true, run: (*App).usageCommand},
		{Name: "context", Args: "[next]", Summary: "Show what takes up room in the request", repeatable: true, run: (*App).contextCommand},
		{Name: "explain", Args: "[run]", Summary: "Show what happened in the last run", repeatable: true, run: (*App).explainCommand},
		{Name: "tools", Args: "[why]", Summary: "List the tools, or why some were removed", repeatable: true, run: (*App).toolsCommand},
		{Name: "skill", Args: "NAME [input]", Summary: "Use a skill", repeatable: true, run: (*App).skillCommand},
		{Name: "restart", Summary: "Restart the gateway", run: (*App).restartCommand},
		{Name: "help", Aliases: []string{"commands"}, Summary: "List these commands", forGuests: true, repeatable: true, run: (*App).helpCommand},
	}
	for i := range commands {
		commands[i].Source = BuiltIn
	}
	return commands
}

// findCommand reads a message as a command. Any other text that begins with a slash, such as a
// path, is for the model.
func (a *App) findCommand(in work.Input) (command Command, args string, ok bool) {
	if in.Compact || in.Lane != work.Chat || len(in.Message.Content) != 1 {
		return Command{}, "", false
	}
	word, args := firstWord(in.Message.Content[0].Text)
	if slices.ContainsFunc(a.Config().Session.ResetTriggers, func(trigger string) bool { return strings.EqualFold(trigger, word) }) {
		word = "/new"
	}
	name, slash := strings.CutPrefix(word, "/")
	if !slash {
		return Command{}, "", false
	}
	name = strings.ToLower(strings.TrimSuffix(name, ":"))
	for _, command := range builtInCommands() {
		if command.answersTo(name) {
			return command, args, true
		}
	}
	for _, command := range a.withPluginCommands(nil, in) {
		if command.answersTo(name) {
			return command, args, true
		}
	}
	set := a.skills(in)
	c, ok := set.Command(name)
	return skillAsCommand(set, c), args, ok
}

func firstWord(text string) (word, rest string) {
	word = strings.TrimSpace(text)
	if end := strings.IndexFunc(word, unicode.IsSpace); end >= 0 {
		return word[:end], strings.TrimSpace(word[end:])
	}
	return word, ""
}

// commandsInHand holds the ids of the commands in progress, so that one sent twice at once runs once.
type commandsInHand struct{ running sync.Map }

func (c *commandsInHand) hold(id string) (release func()) {
	done := make(chan struct{})
	for {
		twin, busy := c.running.LoadOrStore(id, done)
		if !busy {
			return func() {
				c.running.Delete(id)
				close(done)
			}
		}
		<-twin.(chan struct{})
	}
}

// runCommand carries a command out and settles its input, unless it returns another to run.
func (a *App) runCommand(ctx context.Context, command Command, in work.Input, args string, receipt *Receipt) (*work.Input, error) {
	switch known, err := a.store.FindInput(ctx, in); {
	case errors.Is(err, store.ErrIDTaken):
		return nil, invalid("%w", err)
	case !errors.Is(err, store.ErrNotFound):
		receipt.At, receipt.Duplicate = known.At, known.Duplicate
		return nil, err
	}

	result, err := answer{}, fmt.Errorf("only the owner may use /%s", command.Name)
	if command.openTo(in) {
		switch first, beginErr := a.beginCommand(ctx, command, in); {
		case beginErr != nil:
			return nil, beginErr
		case first:
			result, err = command.run(a, ctx, in, args)
		default:
			err = fmt.Errorf("chela was cut off while it carried out /%s, and has not done so a second time; "+
				"check whether it took effect, and send it again if not", command.Name)
		}
	}
	outcome := work.Outcome{Status: work.OK, Reply: a.Secrets.Mask(result.reply), StopReason: llm.StopEnd}
	switch {
	case err != nil:
		outcome = work.Outcome{Status: work.Failed, Cause: work.CauseConfig, Error: a.Secrets.Mask(err.Error())}
	case result.forward != nil:
		return result.forward, nil
	}
	// The command has acted, so its outcome is recorded even if the sender has left.
	if err = a.runner.Settle(context.WithoutCancel(ctx), in, outcome); err == nil && result.then != nil {
		result.then()
	}
	return nil, err
}

// beginCommand commits that a command is about to act, and reports whether that is the first time.
func (a *App) beginCommand(ctx context.Context, command Command, in work.Input) (first bool, err error) {
	if command.repeatable {
		return true, nil
	}
	first, err = a.store.BeginCommand(ctx, in.ID)
	if err != nil && command.Name == "stop" { // stopping must work on a full disk too
		return true, nil
	}
	return first, err
}

func (a *App) helpCommand(_ context.Context, in work.Input, _ string) (answer, error) {
	const mostSkills = 30
	var lines, skills []string
	for _, c := range a.Commands(in) {
		switch {
		case !c.openTo(in):
		case c.Source == FromSkill:
			skills = append(skills, "/"+c.Name)
		default:
			lines = append(lines, fmt.Sprintf("%s: %s", strings.TrimSpace("/"+c.Name+" "+c.Args), c.Summary))
		}
	}
	if len(skills) > mostSkills {
		skills = append(skills[:mostSkills], fmt.Sprintf("and %d more", len(skills)-mostSkills))
	}
	if len(skills) > 0 {
		lines = append(lines, "Skills: "+strings.Join(skills, ", "))
	}
	return say("%s", strings.Join(lines, "\n"))
}

// SessionCommands is Commands for a client.
func (a *App) SessionCommands(_ context.Context, in work.Input) ([]Command, error) {
	if _, _, err := a.sessionKey("", in.SessionKey); err != nil {
		return nil, err
	}
	return a.Commands(in), nil
}

// withoutCommands keeps the part of a client's history that is for a model: not the chat commands
// and their answers, nor what came before a /new.
func (a *App) withoutCommands(history []llm.Message) (kept []llm.Message) {
	inCommand := false
	for _, m := range history {
		if m.Role == llm.User {
			var command Command
			if command, _, inCommand = a.findCommand(work.Input{Message: m}); command.startsAfresh() {
				kept = nil
			}
		}
		if !inCommand {
			plain := llm.Message{Role: m.Role, Content: m.Content, ToolCallID: m.ToolCallID}
			kept = append(kept, *a.cleanEntry(transcript.Entry{Message: &plain}).Message)
		}
	}
	return kept
}
