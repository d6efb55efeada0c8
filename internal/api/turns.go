package api

import (
	"context"
	"slices"

	"chela/internal/core/event"
	"chela/internal/core/work"
)

// The operations on turns.
var (
	RunTurn      = Op[TurnRequest, work.Outcome]{Name: "chela.turn", Needs: Write}
	StopTurns    = Op[StopRequest, []string]{Name: "chela.stop", Needs: Write, Detached: true} // The result is the ids of the runs that were stopped.
	ListCommands = Op[work.Input, []Command]{Name: "chela.session.commands", Needs: Write}
)

// TurnRequest is a message to be answered.
type TurnRequest struct {
	work.Input
	// OnEvent is called on the caller's goroutine with each event of the session, until the turn ends.
	OnEvent func(event.Event) `json:"-"`
}

// StopRequest names the work to stop: all of a session's, or only one input's.
type StopRequest struct {
	SessionKey string `json:"sessionKey"`
	InputID    string `json:"inputId,omitempty"`
}

// Command is a chat command. It skips the queue, and works the same on every surface.
type Command struct {
	Name    string        `json:"name"`
	Aliases []string      `json:"aliases,omitempty"`
	Args    string        `json:"args,omitempty"`
	Summary string        `json:"summary"`
	Source  CommandSource `json:"source"`
}

// HasName reports whether name is the command's name or one of its aliases.
func (c Command) HasName(name string) bool { return c.Name == name || slices.Contains(c.Aliases, name) }

// CommandSource says where a command comes from.
type CommandSource string

// The sources of commands. If two commands have the same name, the one from the earlier source wins.
const (
	BuiltIn    CommandSource = "built-in"
	FromPlugin CommandSource = "plugin"
	FromSkill  CommandSource = "skill"
)

// StopInput stops the run of an input that a call of RunTurn has sent. If the input has not been accepted yet, it ends
// that call with cancel, and waits for done to be closed.
func StopInput(ctx context.Context, conn Conn, input StopRequest, cancel context.CancelFunc, done <-chan struct{}) {
	if runs, err := StopTurns.Call(ctx, conn, input); err != nil || len(runs) == 0 {
		cancel()
		<-done
		_, _ = StopTurns.Call(ctx, conn, input) // The input may have been accepted in the meantime.
	}
}
