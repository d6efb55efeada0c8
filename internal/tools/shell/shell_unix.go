//go:build unix

package shell

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"syscall"

	"chela/internal/host/child"
)

func findShell(env []string) string { return cmp.Or(findProgram(env, "bash", "sh"), "/bin/sh") }

func shellCommand(shell, script string) *exec.Cmd {
	return exec.Command(shell, "-c", child.RegisterScript, shell, shell, "-c", script)
}

// confinedCommand runs a sandboxed program through a shell that first registers it with the watchdog. That shell may
// be outside the sandbox, so it is the system's /bin/sh.
func confinedCommand(args []string) *exec.Cmd {
	return exec.Command("/bin/sh", append([]string{"-c", child.RegisterScript, "sh"}, args...)...)
}

func exitCode(state *os.ProcessState) (code int, signal string) {
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal()), fmt.Sprintf(", ended by signal %d (%v)", status.Signal(), status.Signal())
	}
	return state.ExitCode(), ""
}
