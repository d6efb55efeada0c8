//go:build unix

package oslock

import (
	"errors"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

func lock(file *os.File, offset int64, exclusive bool) (bool, error) {
	kind := int16(unix.F_RDLCK)
	if exclusive {
		kind = unix.F_WRLCK
	}
	err := set(file, offset, kind)
	if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EACCES) {
		return false, nil
	}
	return err == nil, err
}

func unlock(file *os.File, offset int64) { _ = set(file, offset, unix.F_UNLCK) }

// set prefers locks that belong to the open file over those that belong to the process: closing
// any descriptor of the file, as a grep through the state folder would, drops the latter.
func set(file *os.File, offset int64, kind int16) error {
	const linuxOFD, darwinOFD = 37, 90 // F_OFD_SETLK
	command := unix.F_SETLK
	switch runtime.GOOS {
	case "linux":
		command = linuxOFD
	case "darwin":
		command = darwinOFD
	}
	return unix.FcntlFlock(file.Fd(), command, &unix.Flock_t{Type: kind, Start: offset, Len: 1})
}
