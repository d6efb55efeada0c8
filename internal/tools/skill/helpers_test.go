package skill

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"chela/internal/chat/platforms"
	"chela/internal/config"
	"chela/internal/testkit/check"
)

// home is a user's folder, with the state in state and the workspace in work.
type home struct {
	testing.TB
	dir     string
	env     config.Env
	library *Library
}

func newHome(t testing.TB) *home {
	dir := resolved(t.TempDir())
	env := config.Env{"HOME": dir, "CHELA_STATE_DIR": filepath.Join(dir, "state"), "PATH": filepath.Join(dir, "bin")}
	return &home{t, dir, env, NewLibrary()}
}

func (h *home) path(name string) string { return filepath.Join(h.dir, name) }

func (h *home) write(name, text string) {
	h.Helper()
	check.WriteFile(h, h.path(name), text)
}

func (h *home) program(name, script string) {
	h.write(name, "#!/bin/sh\n"+script+"\n")
	check.Must(h, os.Chmod(h.path(name), 0o700))
}

func (h *home) link(name, target string) {
	check.Must(h, os.MkdirAll(filepath.Dir(h.path(name)), 0o700))
	check.Must(h, os.Symlink(h.path(target), h.path(name)))
}

// skill writes a skill named after its folder, with gates as its metadata.openclaw.
func (h *home) skill(dir, metadata string) {
	h.write(dir+"/SKILL.md", fmt.Sprintf("---\ndescription: From %s\nmetadata: {openclaw: {%s}}\n---\nBODY\n", dir, metadata))
}

// age makes a file old enough to be cached.
func (h *home) age(name string, by time.Duration) {
	when := time.Unix(1700000000, 0).Add(-by)
	check.Must(h, os.Chtimes(h.path(name), when, when))
}

func (h *home) configure(text string) { h.write("state/chela.json", text) }

func (h *home) config(agentID string) (*config.Config, config.Agent) {
	h.Helper()
	cfg, err := config.Load(h.env, config.Registry{Platforms: platforms.ForConfig()})
	check.Must(h, err)
	if len(cfg.Warnings) > 0 {
		h.Fatal(cfg.Warnings)
	}
	agent, err := cfg.Agent(agentID)
	check.Must(h, err)
	return cfg, agent
}

func (h *home) loadFor(agentID string) *Set {
	h.Helper()
	cfg, agent := h.config(agentID)
	return h.library.Load(cfg, agent, h.path("work"))
}

func (h *home) load() *Set { return h.loadFor("") }

// usable names the eligible skills that are not bundled.
func usable(set *Set) []string {
	var names []string
	for _, skill := range set.All() {
		if skill.Eligible && skill.Source != SourceBundled {
			names = append(names, skill.Name)
		}
	}
	return names
}

func find(t testing.TB, set *Set, name string) Skill {
	t.Helper()
	for _, skill := range set.All() {
		if skill.Name == name {
			return skill
		}
	}
	t.Fatalf("no skill %s; problems: %v", name, set.Problems())
	return Skill{}
}
