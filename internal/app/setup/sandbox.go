package setup

import (
	"errors"
	"strings"

	"chela/internal/config"
	"chela/internal/core/tool"
	"chela/internal/host/sandbox"
)

// Unconfined says what becomes of commands on a machine where no sandbox works.
type Unconfined string

// The answers.
const (
	Ask Unconfined = "ask" // the owner approves each command
	Off Unconfined = "off" // they run unasked, with the user's own rights
)

const sandboxMode = "agents.defaults.sandbox.mode"

// Sandbox describes the sandbox that an agent's commands would run in.
type Sandbox struct {
	Backend string `json:"backend"` // "off", "none", or the one that works
	Problem string `json:"problem,omitempty"`
	// Level, Caveat and Raise are as in sandbox.Enforcement, except that Problem says why nothing works.
	Level  sandbox.Level `json:"level"`
	Caveat string        `json:"caveat,omitempty"`
	Raise  string        `json:"raise,omitempty"`
	// Asks is set if nothing works, so that each command waits for approval.
	Asks bool `json:"asks"`
	// Undecided is set if it Asks and the user has yet to choose between Ask and Off.
	Undecided bool `json:"undecided"`
}

// Summary names the level that holds, and says what it lacks.
func (s Sandbox) Summary() string {
	switch {
	case s.Level == sandbox.LevelFull:
		return "full (commands run in namespaces of their own)"
	case s.Caveat == "":
		return s.Backend
	}
	return s.Backend + ". " + strings.TrimSuffix(s.Caveat, ".")
}

// ProbeSandbox finds out what works here for an agent, or for the default one if id is empty. It writes nothing.
func ProbeSandbox(cfg *config.Config, id string) Sandbox {
	agent, err := cfg.Agent(id)
	if err != nil {
		return Sandbox{Backend: "none", Level: sandbox.LevelNone, Problem: err.Error()}
	}
	e, err := sandbox.For(cfg, agent, tool.Place{Owner: true, Workspace: agent.Workspace, Home: cfg.Paths.Home}).Probe()
	if err != nil {
		asks := errors.Is(err, sandbox.ErrUnavailable)
		return Sandbox{Backend: "none", Level: sandbox.LevelNone, Problem: err.Error(), Raise: e.Raise, Asks: asks, Undecided: asks && !cfg.IsOn(sandboxMode)}
	}
	return Sandbox{Backend: e.Backend, Level: e.Level, Caveat: e.Caveat, Raise: e.Raise}
}
