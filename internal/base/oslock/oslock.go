// Package oslock provides any number of named locks in a single file. The system releases them when
// their process exits.
//
// Each name maps to one byte of the file. Using a file per name would leave a file behind for every
// session that ever existed.
package oslock

import (
	"crypto/sha256"
	"encoding/binary"
	"os"
	"os/exec"
	"runtime"
	"sync"
)

// File is a set of locks. It is safe for concurrent use.
type File struct {
	file *os.File
	mu   sync.Mutex
	held map[string]bool // the system alone would let this File take a lock that it already holds
}

// Open opens or makes the lock file.
func Open(path string) (*File, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	return &File{file: file, held: map[string]bool{}}, nil
}

// TryLock takes the named lock exclusively, and reports false if it is already held.
func (f *File) TryLock(name string) (bool, error) { return f.try(name, true) }

// TryShare takes the named lock in shared mode, and reports false if it is held exclusively.
func (f *File) TryShare(name string) (bool, error) { return f.try(name, false) }

func (f *File) try(name string, exclusive bool) (bool, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.held[name] {
		return false, nil
	}
	ok, err := lock(f.file, offset(name), exclusive)
	if ok {
		f.held[name] = true
	}
	return ok, err
}

// Unlock releases the named lock.
func (f *File) Unlock(name string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.held[name] {
		delete(f.held, name)
		unlock(f.file, offset(name))
	}
}

// Close releases every lock and closes the file.
func (f *File) Close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	// Closing the file is not enough, because a child that has forked but not yet called exec would
	// keep the locks.
	for name := range f.held {
		unlock(f.file, offset(name))
	}
	clear(f.held)
	return f.file.Close()
}

// ShareWith has a command inherit the file, so that on Linux the locks outlast a crash of this process for as long as
// the command runs. Close still releases them.
func (f *File) ShareWith(cmd *exec.Cmd) {
	if runtime.GOOS == "linux" {
		cmd.ExtraFiles = append(cmd.ExtraFiles, f.file)
	}
}

func offset(name string) int64 {
	sum := sha256.Sum256([]byte(name))
	return int64(binary.BigEndian.Uint64(sum[:]) >> 2)
}
