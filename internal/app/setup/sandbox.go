package setup

import (
	"errors"
	"os"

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
	// Asks is set if nothing works, so that each command waits for approval.
	Asks bool `json:"asks"`
	// Undecided is set if it Asks and the user has yet to choose between Ask and Off.
	Undecided bool `json:"undecided"`
}

// ProbeSandbox finds out what works here for an agent, or for the default one if id is empty.
func ProbeSandbox(cfg *config.Config, id string) Sandbox {
	agent, err := cfg.Agent(id)
	if err != nil {
		return Sandbox{Backend: "none", Problem: err.Error()}
	}
	// Preparing a sandbox makes the folders that it may write to, so it is given one that exists.
	agent.Sandbox.Writable, agent.Sandbox.WorkspaceAccess = nil, "rw"
	place := tool.Place{Owner: true, Workspace: os.TempDir(), Home: cfg.Paths.Home}
	launch, err := sandbox.For(cfg, agent, place).Prepare(sandbox.Program{Args: []string{"true"}, Dir: place.Workspace})
	if err != nil {
		asks := errors.Is(err, sandbox.ErrUnavailable)
		return Sandbox{Backend: "none", Problem: err.Error(), Asks: asks, Undecided: asks && !cfg.IsOn(sandboxMode)}
	}
	return Sandbox{Backend: launch.Backend}
}
