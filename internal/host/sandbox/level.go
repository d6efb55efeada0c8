package sandbox

import (
	"fmt"
	"runtime"
)

// Level says how much of the policy this machine enforces on commands.
type Level string

// The levels. The first three are those of Linux, strongest first.
const (
	LevelFull       Level = "full"       // chela's own namespaces
	LevelBubblewrap Level = "bubblewrap" // as strict, but a session's commands do not share their namespaces
	LevelLandlock   Level = "landlock"   // no namespaces, so commands have no network
	LevelSeatbelt   Level = "sandbox-exec"
	LevelContainer  Level = "container"
	LevelNone       Level = "none" // nothing can confine commands, so each one asks
	LevelOff        Level = "off"
)

// Enforcement describes what confines commands on this machine.
type Enforcement struct {
	Level   Level  `json:"level"`
	Backend string `json:"backend"`
	// Caveat says what does not work or is not stopped at this level. At LevelNone it says why nothing works.
	Caveat string `json:"caveat,omitempty"`
	// Raise says how the user can get a stronger level, if there is one.
	Raise string `json:"raise,omitempty"`
}

// Enforcement finds the strongest means that this machine has and the config allows. It runs no command.
func (b *Box) Enforcement() Enforcement {
	e, err := b.Probe()
	if err != nil {
		e.Level, e.Backend, e.Caveat = LevelNone, "none", err.Error()
	}
	return e
}

// Probe is Enforcement, but fails as Prepare would if no command can be confined. Raise may be set even then.
func (b *Box) Probe() (Enforcement, error) {
	switch {
	case b == nil:
		return Enforcement{Level: LevelOff, Backend: "off"}, nil
	case b.engine != "":
		launch, err := b.container(Program{}) // it knows whether the engine is there, and which it really is
		return Enforcement{Level: LevelContainer, Backend: launch.Backend}, err
	case b.settings.Backend == "sandbox-exec", runtime.GOOS == "darwin":
		if b.findProgram("sandbox-exec") == "" {
			return Enforcement{}, fmt.Errorf("%w: sandbox-exec is missing", ErrUnavailable)
		}
		return Enforcement{Level: LevelSeatbelt, Backend: "sandbox-exec"}, nil
	case runtime.GOOS != "linux":
		return Enforcement{Raise: "run chela in WSL 2, or install Docker and set sandbox.backend to docker"},
			fmt.Errorf("%w: chela has none for %s", ErrUnavailable, runtime.GOOS)
	}
	return b.linuxEnforcement()
}

// remaps reports whether commands get mounts of their own, so that a folder can be shown at another path.
func (b *Box) remaps() bool {
	if b.InContainer() {
		return false
	}
	level := b.Enforcement().Level
	return level == LevelFull || level == LevelBubblewrap
}
