package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"chela/internal/testkit/apptest"
)

func TestBackupRestoreAndSalvageCommands(t *testing.T) {
	r, dir := apptest.New(t, apptest.Setup{}), t.TempDir()
	r.Say("remember this")
	run := func(args string, status int, says string) {
		t.Helper()
		var out strings.Builder
		got := Main(t.Context(), &System{Env: r.Env, Dir: dir, Stdout: &out, Stderr: &out}, strings.Fields(args))
		if got != status || !strings.Contains(out.String(), says) {
			t.Errorf("chela %s: status %d, output %q; want %d and %q", args, got, out.String(), status, says)
		}
	}
	run("backup", 0, "Left out: "+r.Workspace)
	run("backup a.zip --json", 0, `"entries": 2`)
	run("backup a.zip", exitFailed, "exists already")
	run("backup none/a.zip", exitFailed, "cannot write in")
	run("restore a.zip", exitFailed, "stop the gateway")
	run("restore", exitUsage, "--help")
	r.Must(r.App.Close())
	run("salvage", 0, "is healthy")

	db, err := os.OpenFile(filepath.Join(r.State, "chela.db"), os.O_WRONLY, 0)
	r.Must(err)
	_, err = db.Write(make([]byte, 100))
	r.Must(err)
	r.Must(db.Close())
	run("sessions list", exitFailed, "chela salvage")
	run("backup b.zip", exitFailed, "chela salvage")
	run("salvage", 0, "entries 2,")
	run("salvage --json", 0, `"healthy": true`)

	r.Must(os.WriteFile(filepath.Join(r.State, "chela.json"), []byte("{"), 0o600))
	run("backup c.zip", 0, "the config is not valid")
	run("restore a.zip", 0, "The state from before is in")
	run("restore a.zip --json", 0, `"setAside"`)
	run("sessions list", 0, "main")
}
