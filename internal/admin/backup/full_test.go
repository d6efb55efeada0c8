//go:build unix

package backup

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"chela/internal/config"
	"chela/internal/testkit/apptest"
	"chela/internal/testkit/check"
)

// A limit on the size of files stands for the full disk. It holds for a whole process, so a child makes the backup.
func TestABackupToAFullDiskNamesItAndLeavesNothing(t *testing.T) {
	if state := os.Getenv("BACKUP_FROM"); state != "" {
		_, err := Create(t.Context(), Source{Paths: config.Paths{State: state}}, os.Getenv("BACKUP_TO"))
		fmt.Fprintln(os.Stdout, err)
		return
	}
	r, disk := apptest.New(t, apptest.Setup{}), t.TempDir()
	r.Say("hello")
	child := exec.CommandContext(t.Context(), "/bin/sh", "-c", `ulimit -f 64 && exec "$0" "$1"`, os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = []string{"BACKUP_FROM=" + r.State, "BACKUP_TO=" + filepath.Join(disk, "b.zip")}
	out, _ := child.CombinedOutput() // what it printed is checked
	check.Contains(t, string(out), disk+", whose disk is full")
	if left, err := os.ReadDir(disk); err != nil || len(left) > 0 {
		t.Errorf("it left %v, %v", left, err)
	}
}
