package api

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"chela/internal/base/texts"
	"chela/internal/core/work"
	"chela/internal/store"
)

// The operations on background commands, which users know as jobs.
var (
	ListBackground = Op[BackgroundQuery, BackgroundList]{Name: "chela.background.list", Needs: Read}
	// StopBackground returns the commands that it has stopped.
	StopBackground = Op[BackgroundQuery, BackgroundList]{Name: "chela.background.stop", Needs: Write, Detached: true}
)

// BackgroundQuery selects one command, or those of one session, or with All set, those of every session.
type BackgroundQuery struct {
	// ID also asks a list for the command's last output.
	ID         string `json:"id,omitempty"`
	SessionKey string `json:"sessionKey,omitempty"`
	// All is needed only to stop commands, so that an empty request stops none.
	All bool `json:"all,omitempty"`
}

// BackgroundList holds commands, oldest first.
type BackgroundList struct {
	Commands []store.BackgroundCommand `json:"jobs"`
}

// String gives each command two lines, and its output if that was asked for.
func (l BackgroundList) String() string {
	var parts []string
	for _, c := range l.Commands {
		took := cmp.Or(c.EndedAt, time.Now()).Sub(c.StartedAt).Round(time.Second)
		text := fmt.Sprintf("%s  %s  %v  %s\n  %s", c.ID, c.Status, took, work.NameOf(c.SessionKey), texts.Line(c.Command, 160))
		if c.Output != "" {
			text += "\n\n" + strings.TrimRight(c.Output, "\n")
		}
		parts = append(parts, text)
	}
	return cmp.Or(strings.Join(parts, "\n"), "There are no background commands.")
}

// Busy reports whether one of the commands may still start a turn.
func (l BackgroundList) Busy() bool {
	for _, c := range l.Commands {
		if c.Pending == store.PendingEnd || c.Pending == store.PendingWake {
			return true
		}
	}
	return false
}

// WakeTracker finds the turns that the ends of a session's commands have started, so that a client can show them. A
// client follows such a turn by sending RunTurn an input with its id, which stores nothing.
type WakeTracker struct {
	// Since leaves out the commands that were started earlier. If it is zero, the first call leaves out the turns that
	// there have been by then.
	Since time.Time
	known map[string]bool
}

// Wake is a turn that the end of commands has started.
type Wake struct{ ID, Title string }

// Shown notes a run that the client has shown already, because it ended during one of the client's own turns.
func (t *WakeTracker) Shown(runID string) {
	if t.known != nil {
		t.known[runID] = true
	}
}

// Next returns the turns that are new since the last call.
func (t *WakeTracker) Next(l BackgroundList) (wakes []Wake) {
	first := t.known == nil && t.Since.IsZero()
	if t.known == nil {
		t.known = map[string]bool{}
	}
	for _, c := range l.Commands {
		if c.WakeID != "" && !t.known[c.WakeID] && !c.StartedAt.Before(t.Since) {
			if t.known[c.WakeID] = true; !first {
				wakes = append(wakes, Wake{c.WakeID, "A background command has ended: " + store.DescribeCommands([]store.BackgroundCommand{c}, true)})
			}
		}
	}
	return wakes
}
