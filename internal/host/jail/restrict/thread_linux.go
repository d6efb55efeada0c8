package restrict

import (
	"fmt"
	"math"
	"os"
	"runtime"
	"strconv"

	"golang.org/x/sys/unix"
)

// OnDisposableThread runs do on an OS thread that is discarded afterwards, so that do may restrict the
// thread permanently.
func OnDisposableThread(do func() error) error {
	done := make(chan error, 1)
	go func() {
		defer func() {
			if panicked := recover(); panicked != nil { // no caller's recover reaches this goroutine
				done <- fmt.Errorf("crashed: %v", panicked)
			}
		}()
		runtime.LockOSThread()
		if unix.Gettid() != unix.Getpid() {
			done <- do()
			return
		}
		// This is the main thread, which cannot be discarded. Keeping it locked forces the next
		// goroutine onto another thread.
		defer runtime.UnlockOSThread()
		done <- OnDisposableThread(do)
	}()
	return <-done
}

// DropCapabilities leaves root only what unpacking and building need, and other users nothing. No program that
// the thread starts gets the others back.
func DropCapabilities() error {
	if err := noNewPrivileges(); err != nil {
		return err
	}
	const kept = 1<<unix.CAP_CHOWN | 1<<unix.CAP_DAC_OVERRIDE | 1<<unix.CAP_FOWNER | 1<<unix.CAP_FSETID | 1<<unix.CAP_NET_BIND_SERVICE
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var sets [2]unix.CapUserData
	if err := unix.Capget(&header, &sets[0]); err != nil {
		return os.NewSyscallError("capget", err)
	}
	// Emptying the inheritable set empties the ambient one too, so only root keeps anything across exec.
	sets = [2]unix.CapUserData{{Effective: sets[0].Effective & kept, Permitted: sets[0].Permitted & kept}}
	return os.NewSyscallError("capset", unix.Capset(&header, &sets[0]))
}

// WithholdInheritedFiles keeps the files and sockets that this process was started with from the programs that it
// starts, unless it passes them on by name. Go opens all others that way already.
func WithholdInheritedFiles() error {
	const first = 3
	if unix.CloseRange(first, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC) == nil {
		return nil
	}
	entries, err := os.ReadDir("/proc/self/fd") // for Linux before 5.11
	for _, entry := range entries {
		if fd, _ := strconv.Atoi(entry.Name()); fd >= first {
			unix.CloseOnExec(fd)
		}
	}
	return err
}

func noNewPrivileges() error {
	return os.NewSyscallError("prctl", unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
}

// OpenPath opens path and refuses any symbolic link in it. The sandbox's paths are resolved, so a link must
// have been added since.
func OpenPath(path string) (int, error) {
	return unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
}

// IsDir reports whether fd is a folder.
func IsDir(fd int) bool {
	var stat unix.Stat_t
	return unix.Fstat(fd, &stat) == nil && stat.Mode&unix.S_IFMT == unix.S_IFDIR
}
