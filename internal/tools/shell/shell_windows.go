package shell

import (
	"cmp"
	"errors"
	"os"
	"os/exec"
	"strings"
	"syscall"

	"chela/internal/base/secret"
	"chela/internal/host/child"
)

func findShell(env []string) string {
	return cmp.Or(findProgram(env, "pwsh.exe", "powershell.exe", "cmd.exe"), child.Getenv(env, "ComSpec"), "cmd.exe")
}

func shellCommand(shell, script string) *exec.Cmd {
	if strings.HasSuffix(strings.ToLower(shell), "cmd.exe") {
		cmd := exec.Command(shell)
		// cmd does not undo the quoting that other programs expect.
		cmd.SysProcAttr = &syscall.SysProcAttr{CmdLine: `"` + shell + `" /d /s /c "` + script + `"`}
		return cmd
	}
	// The default execution policy runs no scripts, and npm and many other programs start as scripts. This setting
	// applies only to this process.
	cmd := exec.Command(shell, "-NoProfile", "-NonInteractive", "-ExecutionPolicy", "RemoteSigned",
		"-Command", "[Console]::OutputEncoding = [Text.UTF8Encoding]::new(); "+script)
	cmd.SysProcAttr = &syscall.SysProcAttr{}
	return cmd
}

func confinedCommand(args []string) *exec.Cmd {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.SysProcAttr = &syscall.SysProcAttr{}
	return cmd
}

func (*job) attachTerminal(*exec.Cmd, *secret.Set) (ours, theirs *os.File, err error) {
	return nil, nil, errors.New("pty does not work on Windows; leave it out, and set background to send input")
}

func exitCode(state *os.ProcessState) (code int, signal string) { return state.ExitCode(), "" }
