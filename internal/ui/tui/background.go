package tui

import (
	"time"

	"chela/internal/api"
)

// wakePoll is how often the chat asks after background commands while one of them may start a turn.
const wakePoll = time.Second

// background is what the chat knows of its session's background commands.
type background struct {
	tracker api.WakeTracker
	running int
	polling bool
}

// followWakes shows the turns that the ends of background commands have started, and keeps looking while more may come.
func (m *model) followWakes(list api.BackgroundList) {
	for _, wake := range m.background.tracker.Next(list) {
		if m.runOwners[wake.ID] != nil { // The chat follows it already, for a request for approval.
			continue
		}
		m.out.note(wake.Title)
		m.start(&turn{id: wake.ID, text: wake.Title, shown: true})
	}
	m.background.running = 0
	for _, c := range list.Commands {
		if c.Running() {
			m.background.running++
		}
	}
	if list.Busy() || m.background.running > 0 {
		m.refreshSoon()
	}
}

func (m *model) refreshSoon() {
	if m.background.polling {
		return
	}
	m.background.polling = true
	m.spawn(func() stateUpdate {
		select {
		case <-time.After(wakePoll):
		case <-m.ctx.Done():
		}
		return func() {
			m.background.polling = false
			m.refresh()
		}
	})
}
