//go:build unix

package toolkit

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
)

// tryLock locks the file's folder, because that lock survives a rename of the file and needs no lock file. If the
// folder cannot be locked at all, the change goes ahead without a lock.
func tryLock(path string) (unlock func(), busy bool) {
	dir, err := os.OpenFile(filepath.Dir(path), os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return func() {}, false
	}
	if err := syscall.Flock(int(dir.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); errors.Is(err, syscall.EWOULDBLOCK) {
		_ = dir.Close()
		return nil, true
	}
	return func() { _ = dir.Close() }, false
}

// lockName is the same for files that share a lock.
func lockName(path string) string { return filepath.Dir(path) }
