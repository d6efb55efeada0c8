// Package plugintest has a plugin for the tests of linking, whose channel is linked to a phone that the test controls.
package plugintest

import (
	_ "embed" // the plugin's program
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"chela/internal/testkit/check"
)

//go:embed phone.py
var program []byte

// Phone is the folder of an installed plugin.
type Phone string

// NeedPython skips a test on a machine that cannot run the plugins that are written in Python.
func NeedPython(t testing.TB) {
	if _, err := exec.LookPath("python3"); err != nil {
		t.Skip("python3 is not on the PATH")
	}
}

// Install puts the plugin in a state folder, as that of the platform with this id.
func Install(t testing.TB, state, id string) Phone {
	t.Helper()
	NeedPython(t)
	dir := filepath.Join(state, "plugins", id)
	manifest := fmt.Appendf(nil, `{"name": %q, "version": "1.2", "command": ["python3", "phone.py"], "channel": {"id": %[1]q, "linkHelp": "Open the app."}}`, id)
	check.Must(t, os.MkdirAll(dir, 0o700))
	check.Must(t, os.WriteFile(filepath.Join(dir, "phone.py"), program, 0o600))
	check.Must(t, os.WriteFile(filepath.Join(dir, "chela-plugin.json"), manifest, 0o600))
	return Phone(dir)
}

// Accept has the phone with a number accept the code that is being shown, or else the next one.
func (p Phone) Accept(t testing.TB, number string) {
	t.Helper()
	draft := filepath.Join(string(p), "draft")
	check.Must(t, os.WriteFile(draft, []byte(number), 0o600))
	check.Must(t, os.Rename(draft, filepath.Join(string(p), "accepted")))
}
