package check

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// AsOrdinaryUser runs the tests that match a pattern again, under a user id that has no account, with a new home
// folder. It skips unless the tests run as root, since they then run as an ordinary user anyway.
func AsOrdinaryUser(t *testing.T, pattern string) {
	const id = 61234
	if os.Getuid() != 0 {
		t.Skip("the tests already run as an ordinary user")
	}
	home, err := os.MkdirTemp("/home", "chela-test-")
	if err != nil {
		t.Skip(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(home) })
	if err := os.Chown(home, id, id); err != nil {
		t.Skip(err) // as in a container that has only one user
	}
	program, err := os.ReadFile("/proc/self/exe")
	Must(t, err, os.WriteFile(filepath.Join(home, "tests"), program, 0o755))
	cmd := exec.Command(filepath.Join(home, "tests"), "-test.run="+pattern, "-test.skip=^"+t.Name()+"$", "-test.v")
	cmd.Dir, cmd.Env = home, []string{"HOME=" + home, "PATH=/usr/local/bin:/usr/bin:/bin", "GORACE=atexit_sleep_ms=0"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: id, Gid: id}}
	out, err := cmd.CombinedOutput()
	if err != nil || !strings.Contains(string(out), "--- ") {
		t.Fatalf("%v:\n%s", err, out)
	}
	t.Logf("%d passed and %d were skipped", strings.Count(string(out), "--- PASS"), strings.Count(string(out), "--- SKIP"))
}
