package cron

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"chela/internal/config"
	"chela/internal/store"
)

// The values of a gate's When.
const (
	WhenChanged = "changed"
	WhenSuccess = "success"
)

const (
	defaultGateSeconds, maxGateSeconds = 60, 3600
	maxGateBytes                       = 8 << 10
)

// GateState is what the gate of a job or a heartbeat remembers.
type GateState struct {
	// Command and When are those of the gate that the rest belongs to.
	Command string `json:"command"`
	When    string `json:"when"`
	// Last is the output that last opened the gate.
	Last GateOutput `json:"last"`
	// News is set from then until a run has dealt with it. Meanwhile the command is not run again, so that a failed or
	// interrupted run loses nothing.
	News *GateNews `json:"news,omitempty"`
}

// GateOutput is what a gate's command printed.
type GateOutput struct {
	Digest    string `json:"digest"` // of all of it
	Text      string `json:"text"`   // its middle is cut if it is long
	Untrusted string `json:"untrusted,omitempty"`
}

// GateNews is an opening of a gate.
type GateNews struct {
	Before GateOutput `json:"before,omitzero"` // the output that has changed, if there was one
}

// For returns the state if it belongs to g, and otherwise that of a gate that has never run.
func (s GateState) For(g config.Gate) GateState {
	if s.Command != g.Command || s.When != g.When {
		return GateState{Command: g.Command, When: g.When}
	}
	return s
}

// SaveGate commits the state of a job's gate.
func (js *Jobs) SaveGate(ctx context.Context, job Job, state GateState) error {
	_, err := js.change(ctx, job.ID, func(_ context.Context, j *Job, _ *store.JobChange) error {
		j.State.Gate = state.For(j.Gate) // the job may have been edited meanwhile
		return nil
	})
	return err
}

func sameTest(a, b config.Gate) bool { return a.Command == b.Command && a.When == b.When }

// completeGate validates the gate and fills in its defaults. An empty command removes it.
func (j *Job) completeGate() error {
	g := &j.Gate
	g.Command, g.When = strings.TrimSpace(g.Command), cmp.Or(strings.ToLower(g.When), WhenChanged)
	switch {
	case g.When != WhenChanged && g.When != WhenSuccess:
		return fmt.Errorf("a gate cannot open when %q; use changed or success", g.When)
	case g.TimeoutSeconds < 0 || g.TimeoutSeconds > maxGateSeconds:
		return fmt.Errorf("a gate's time limit is 1 to %d seconds", maxGateSeconds)
	case len(g.Command) > maxGateBytes || strings.ContainsRune(g.Command, 0):
		return errors.New("a gate's command has at most 8 KiB, and no NUL character; put a longer one in a script")
	}
	if g.TimeoutSeconds = cmp.Or(g.TimeoutSeconds, defaultGateSeconds); g.Command == "" {
		*g = config.Gate{}
	}
	return nil
}
