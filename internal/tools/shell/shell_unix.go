//go:build unix

package shell

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"syscall"

	"chela/internal/child"
)

func findShell(env []string) string { return cmp.Or(findProgram(env, "bash", "sh"), "/bin/sh") }

func shellCommand(shell, script string) *exec.Cmd {
	return exec.Command(shell, "-c", child.Enlist, shell, shell, "-c", script)
}

func exitCode(state *os.ProcessState) (code int, signal string) {
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal()), fmt.Sprintf(", ended by signal %d (%v)", status.Signal(), status.Signal())
	}
	return state.ExitCode(), ""
}
