package keeper

import (
	"errors"
	"io"
	"os"
	"os/signal"
	"time"

	"golang.org/x/sys/unix"
)

// termGrace is how long commands get to end by themselves once chela has gone.
const termGrace = 500 * time.Millisecond

// beInit is process 1 of a session's commands. It mounts their /proc, which only a process among them can do, and
// ends them all when the keeper closes its standard input.
func beInit() error {
	if os.Getpid() != 1 { // it would signal every process of the user
		return errors.New(InitName + " must be the first process of its namespace")
	}
	// The kernel drops a signal that a command sends to process 1 only if that has no handler for it, and Go
	// installs one for each. Ignoring SIGCHLD also has the kernel reap the orphans.
	signal.Ignore()
	if err := unix.Mount("proc", "/proc", "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, ""); err != nil {
		return os.NewSyscallError("mounting /proc", err)
	}
	if err := protect(InitName); err != nil {
		return err
	}
	_ = os.Stderr.Close() // this tells the keeper that all is ready
	_, _ = io.Copy(io.Discard, os.Stdin)
	_ = unix.Kill(-1, unix.SIGTERM) // it fails if no process is left
	for end := time.Now().Add(termGrace); othersRunning(1) && time.Now().Before(end); {
		time.Sleep(10 * time.Millisecond)
	}
	return nil
}
