package child

import (
	"crypto/rand"
	"time"
)

const (
	termGrace = time.Second            // between TERM and KILL
	killGrace = 300 * time.Millisecond // how long to wait for killed processes to disappear
)

// NewWatchdog returns a Watchdog. Its process is not started until the first command is.
func NewWatchdog() *Watchdog {
	// The variable's name is unique, so that a chela started by a command adds its own marker instead
	// of replacing ours.
	return &Watchdog{markerName: "CHELA_JOB_" + rand.Text()[:12]}
}

// EnvMarker returns the NAME=VALUE variable that identifies the processes of one command.
func (w *Watchdog) EnvMarker(id string) string { return w.markerName + "=" + id }

// Terminate asks the processes to end, and kills those that have not after a second.
func (t *ProcessTree) Terminate() {
	const step = 20 * time.Millisecond
	t.signal(false)
	for end := time.Now().Add(termGrace); time.Now().Before(end); time.Sleep(step) {
		if !t.Alive() {
			return
		}
	}
	// Kill repeatedly, because a process may fork between being found and being killed.
	for end := time.Now().Add(killGrace); ; time.Sleep(step) {
		if t.signal(true); !t.Alive() || time.Now().After(end) {
			return
		}
	}
}
