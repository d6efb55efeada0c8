package trust

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"chela/internal/testkit/check"
)

func write(t *testing.T, dir, name, text string) {
	t.Helper()
	check.WriteFile(t, filepath.Join(dir, name), text)
}

func trusted(t *testing.T) (Store, string) {
	t.Helper()
	gate, dir := Store{State: t.TempDir()}, t.TempDir()
	write(t, dir, ".env", "\ufeffMODE=测试\r\nMY_TOKEN=abcdefgh\r\n")
	write(t, dir, ".chela/plugins/p/run", "one")
	if v := gate.Check(dir); len(v.Blocked) != 2 || v.Env != nil || v.Plugins != "" {
		t.Fatalf("before any trust: %+v", v)
	}
	_, _, err := gate.Grant(dir)
	check.Must(t, err)
	return gate, dir
}

func TestTrustHoldsUntilItIsRevoked(t *testing.T) {
	gate, dir := trusted(t)
	v := gate.Check(dir)
	if v.Blocked != nil || v.Env["MODE"] != "测试" || len(v.Secrets) != 1 {
		t.Fatalf("%+v", v)
	}
	if records, _ := gate.List(); len(records) != 1 {
		t.Errorf("listed %v", records)
	}
	write(t, dir, ".chela/plugins/p/run", "two")
	if text, _ := os.ReadFile(filepath.Join(v.Plugins, "p/run")); string(text) != "one" {
		t.Errorf("a write after the check reached the copy: %q", text)
	}
	check.Must(t, gate.Revoke(dir))
	if len(gate.Check(dir).Blocked) != 2 || gate.Revoke(dir) == nil {
		t.Error("it is still trusted")
	}
}

func TestAnyChangeHoldsBackWhatChanged(t *testing.T) {
	for name, change := range map[string]func(run string) error{
		"content": func(run string) error { return os.WriteFile(run, []byte("two"), 0o600) },
		"added":   func(run string) error { return os.WriteFile(run+"2", nil, 0o600) },
		"renamed": func(run string) error { return os.Rename(run, run+"2") },
		"mode":    func(run string) error { return os.Chmod(run, 0o700) },
		"link":    func(run string) error { return os.Symlink("run", run+"2") },
	} {
		gate, dir := trusted(t)
		check.Must(t, change(filepath.Join(dir, pluginsDir, "p/run")))
		v := gate.Check(dir)
		if v.Plugins != "" || v.Env == nil {
			t.Errorf("%s: %+v", name, v)
		}
		if first, second := gate.Notice(dir, v), gate.Notice(dir, v); !strings.Contains(first, "changed since") || second != "" {
			t.Errorf("%s: told %q, then %q", name, first, second)
		}
	}
}

func TestALinkOutOfThePluginsIsRefused(t *testing.T) {
	gate, dir := trusted(t)
	check.Must(t, os.Symlink(filepath.Join(dir, ".env"), filepath.Join(dir, pluginsDir, "p/out")))
	if _, _, err := gate.Grant(dir); err == nil || !strings.Contains(err.Error(), "p/out is a link") {
		t.Errorf("got %v", err)
	}
}

func TestTheStateFolderAndAVirtualenvDeclareNothing(t *testing.T) {
	home := t.TempDir()
	write(t, home, ".chela/plugins/p/run", "")
	write(t, home, ".env/bin/python", "")
	if v := (Store{State: filepath.Join(home, ".chela")}).Check(home); v.Blocked != nil {
		t.Errorf("held %v", v.Blocked)
	}
}
