//go:build unix

package shell

import (
	"fmt"
	"os"
	"os/exec"
	"syscall"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"chela/internal/base/secret"
)

// attachTerminal makes a new pseudo-terminal the input, the output and the controlling terminal of cmd. The caller
// closes the command's end once it has started.
func (j *job) attachTerminal(cmd *exec.Cmd, secrets *secret.Set) (ours, theirs *os.File, err error) {
	open := pty.Open
	if confined := j.spec.confined; confined != nil && confined.OpenTerminal != nil {
		open = confined.OpenTerminal
	}
	blocking, theirs, err := open()
	if err != nil {
		return nil, nil, fmt.Errorf("this system gives no pseudo-terminal (%w); leave pty out", err)
	}
	defer blocking.Close()
	// The library leaves the file in blocking mode, in which no deadline or Close would end a read or a write.
	fd := -1
	if err = pty.Setsize(blocking, &pty.Winsize{Cols: terminalColumns, Rows: terminalRows}); err == nil {
		fd, err = unix.FcntlInt(blocking.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	}
	if err == nil {
		err = unix.SetNonblock(fd, true)
	}
	if err != nil {
		_, _ = unix.Close(fd), theirs.Close()
		return nil, nil, err
	}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = theirs, theirs, theirs
	cmd.SysProcAttr = &syscall.SysProcAttr{Setctty: true}
	j.input = os.NewFile(uintptr(fd), "terminal")
	j.terminal = newTerminal(secrets, lossyWriter{j.input})
	return j.input, theirs, nil
}

// lossyWriter writes to a file that is in non-blocking mode.
type lossyWriter struct{ file *os.File }

// Write sends as much as the program has room for, and drops the rest.
func (w lossyWriter) Write(p []byte) (int, error) {
	if conn, err := w.file.SyscallConn(); err == nil {
		_ = conn.Control(func(fd uintptr) { _, _ = unix.Write(int(fd), p) })
	}
	return len(p), nil
}
