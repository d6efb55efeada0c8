package cli

import (
	"os/exec"
	"path/filepath"
	"testing"

	"chela/internal/testkit/apptest"
	"chela/internal/testkit/check"
)

func TestPluginsAreTrustedInstalledListedAndRemoved(t *testing.T) {
	rig := apptest.New(t, apptest.Setup{})
	rig.Write(".chela/plugins/x/chela-plugin.json", `{"name":"mine","command":["never-started"],"tools":[{"name":"t"}]}`)
	rig.Write("theirs/openclaw.plugin.json", "{}")
	run := func(status int, want string, args ...string) {
		t.Helper()
		check.Contains(t, exits(t, status, rig.Env, args...), want)
	}
	run(0, "no plugins", "plugins", "list")
	run(0, "mine (tool t)", "trust", rig.Workspace)
	run(0, `"source": "workspace"`, "plugins", "list", "--json")
	run(0, "No folder is trusted", "trust", "--revoke", rig.Workspace)

	dir := filepath.Join(rig.Workspace, ".chela/plugins/x")
	git := exec.Command("sh", "-c", "git init -q && git add . && git -c user.name=a -c user.email=a@b commit -qm one")
	git.Dir, git.Env = dir, rig.Env.List()
	rig.Must(git.Run())
	run(0, "mine (installed): tool t", "plugins", "install", "file://"+dir)
	run(1, "--force", "plugins", "install", dir)
	run(1, "chela cannot run", "plugins", "install", filepath.Join(rig.Workspace, "theirs"))
	run(0, "Removed mine", "plugins", "remove", "mine")
	run(1, "no plugin named", "plugins", "remove", "..")
}
