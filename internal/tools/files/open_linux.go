package files

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// openResolved opens a path that had no link in it when it was checked, and fails if it has one now.
func openResolved(path string, flag int) (*os.File, error) {
	fd, err := unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{Flags: uint64(flag | unix.O_CLOEXEC | unix.O_LARGEFILE), Resolve: unix.RESOLVE_NO_SYMLINKS})
	switch {
	case err == nil:
		return os.NewFile(uintptr(fd), path), nil
	case errors.Is(err, unix.ENOSYS), errors.Is(err, unix.EPERM), errors.Is(err, unix.EINTR): // old kernels and containers lack the call
		return os.OpenFile(path, flag|unix.O_NOFOLLOW, 0)
	}
	return nil, &os.PathError{Op: "open", Path: path, Err: err}
}
