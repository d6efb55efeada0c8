package skill

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"chela/internal/base/atomicfile"
	"chela/internal/config"
	"chela/internal/tools/toolkit"
)

// The agent can write skills in its workspace, so it could ask for any key by writing one. A skill
// there is therefore given only the variables that the owner is known to have accepted: those that
// the workspace's skills asked for before the agent first ran in it, and those of skills that the
// owner installed. Their names are kept in the state folder, which the sandbox hides.

func acceptedPath(cfg *config.Config, workspace string) string {
	return filepath.Join(cfg.Paths.State, "skill-variables", toolkit.Fingerprint(resolved(workspace))[:24])
}

// readAccepted returns the variables that the skills in the home workspace may have. Those of any other
// workspace get none, since it may be someone else's repository.
func (s *Set) readAccepted() (names []string) {
	if s.ownWorkspace == "" {
		return nil
	}
	data, err := os.ReadFile(acceptedPath(s.cfg, s.ownWorkspace))
	if !errors.Is(err, fs.ErrNotExist) {
		return strings.Fields(string(data))
	}
	for i := range s.skills {
		if s.skills[i].atHome {
			names = append(names, s.skills[i].requestedVariables()...)
		}
	}
	return names
}

// BeginRun must be called before the agent gets its tools. The first time, it records what the
// workspace's skills ask for, since until then only the owner can have written them.
func (s *Set) BeginRun() error {
	if s.ownWorkspace == "" {
		return nil
	}
	path := acceptedPath(s.cfg, s.ownWorkspace)
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return atomicfile.WritePrivate(path, []byte(strings.Join(s.accepted(), "\n")))
}

// accept adds the variables of a skill that the owner has installed in a workspace.
func accept(cfg *config.Config, workspace string, skill *Skill) error {
	path := acceptedPath(cfg, workspace)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil // the first run records them
	} else if err != nil {
		return err
	}
	names := append(strings.Fields(string(data)), skill.requestedVariables()...)
	slices.Sort(names)
	return atomicfile.WritePrivate(path, []byte(strings.Join(slices.Compact(names), "\n")))
}
