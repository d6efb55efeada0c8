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

// set uses open-file-description locks where the system has them. Classic POSIX locks are dropped when the process
// closes any descriptor of the file, as a search through the state folder would.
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
