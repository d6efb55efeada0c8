package config

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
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
	text, err := os.ReadFile("testdata/typical.json5")
	if err != nil {
		tb.Fatal(err)
	}
	h := newHome(tb, string(text), "HOME_KEY=private-home-key")
	h.write(".env", "BOT_TOKEN=private-bot-token\nDOOR_TOKEN=private-door-token\n")
	return h
}

func (h home) path(name string) string { return filepath.Join(h.dir, name) }

func (h home) write(name, text string) {
	h.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(h.path(name)), 0o700), os.WriteFile(h.path(name), []byte(text), 0o600)); err != nil {
		h.Fatal(err)
	}
}

func (h home) read(name string) string {
	h.Helper()
	data, err := os.ReadFile(h.path(name))
	if err != nil {
		h.Fatal(err)
	}
	return string(data)
}

func (h home) load() *Config {
	h.Helper()
	cfg, err := Load(h.env, BuiltIn)
	if err != nil {
		h.Fatal(err)
	}
	return cfg
}

func (h home) agent(id string) Agent {
	h.Helper()
	agent, err := h.load().Agent(id)
	if err != nil {
		h.Fatal(err)
	}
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
	contains(tb, err.Error(), want...)
}

func contains(tb testing.TB, text string, want ...string) {
	tb.Helper()
	for _, part := range want {
		if !strings.Contains(text, part) {
			tb.Errorf("%q is not in %q", part, text)
		}
	}
}

func equal[T any](tb testing.TB, got, want T) {
	tb.Helper()
	if !reflect.DeepEqual(got, want) {
		tb.Errorf("got  %#v\nwant %#v", got, want)
	}
}

func warnings(cfg *Config) string { return (&Error{Problems: cfg.Warnings}).Error() }
