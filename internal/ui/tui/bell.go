package tui

import (
	"time"

	tea "charm.land/bubbletea/v2"
)

// longTurn is how long a turn may take before the user is likely to have looked away.
const longTurn = 10 * time.Second

// bell tells the user that the chat waits for them.
type bell struct {
	away bool // The terminal has reported that it lost the focus.
	due  bool
}

// turnsEnded rings if the user is unlikely to be watching.
func (b *bell) turnsEnded(took time.Duration) { b.due = b.due || b.away || took >= longTurn }

func (b *bell) ring() tea.Cmd {
	if !b.due {
		return nil
	}
	b.due = false
	return tea.Raw("\a")
}
