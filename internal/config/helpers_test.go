package config

import (
	"errors"
	"path/filepath"
	"testing"

	"chela/internal/testkit/check"
)

// BuiltIn is the program's registry. TestMain sets it.
var BuiltIn Registry

// home is a state folder with a config in it.
type home struct {
	testing.TB
	dir string
	env Env
}

func newHome(tb testing.TB, config string, vars ...string) home {
	tb.Helper()
	root := tb.TempDir()
	h := home{tb, filepath.Join(root, ".chela"), EnvFrom(append(vars, "HOME="+root))}
	h.write("chela.json", config)
	return h
}

func typicalHome(tb testing.TB) home {
	tb.Helper()
	text := check.ReadFile(tb, "testdata/typical.json5")
	h := newHome(tb, text, "HOME_KEY=private-home-key")
	h.write(".env", "BOT_TOKEN=private-bot-token\nDOOR_TOKEN=private-door-token\n")
	return h
}

func (h home) path(name string) string { return filepath.Join(h.dir, name) }

func (h home) write(name, text string) {
	h.Helper()
	check.WriteFile(h, h.path(name), text)
}

func (h home) read(name string) string {
	h.Helper()
	return check.ReadFile(h, h.path(name))
}

func (h home) load() *Config {
	h.Helper()
	cfg, err := Load(h.env, BuiltIn)
	check.Must(h, err)
	return cfg
}

func (h home) agent(id string) Agent {
	h.Helper()
	agent, err := h.load().Agent(id)
	check.Must(h, err)
	return agent
}

// refused expects a load to fail with each of the texts.
func (h home) refused(want ...string) {
	h.Helper()
	_, err := Load(h.env, BuiltIn)
	wantError(h, err, want...)
}

func wantError(tb testing.TB, err error, want ...string) {
	tb.Helper()
	if _, ok := errors.AsType[*Error](err); !ok {
		tb.Errorf("got %v, want an *Error with %q", err, want)
		return
	}
	check.Contains(tb, err.Error(), want...)
}

func warnings(cfg *Config) string { return (&Error{Problems: cfg.Warnings}).Error() }
