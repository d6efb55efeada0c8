// Package oslock gives any number of named locks that die with their process, in one file.
//
// Each name stands for one byte of the file. A file for each name would leave as many files behind
// as there have ever been sessions.
package oslock

import (
	"crypto/sha256"
	"encoding/binary"
	"os"
	"sync"
)

// File is a set of locks. It is safe for concurrent use.
type File struct {
	file *os.File
	mu   sync.Mutex
	held map[string]bool // the system would let one file take the same lock twice
}

// Open opens or makes the lock file.
func Open(path string) (*File, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	return &File{file: file, held: map[string]bool{}}, nil
}

// TryLock takes the lock called name for this holder alone, if nobody has it.
func (f *File) TryLock(name string) (bool, error) { return f.try(name, true) }

// TryShare takes the lock called name beside any other sharers, if nobody has it alone.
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

// Unlock gives the lock up.
func (f *File) Unlock(name string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.held[name] {
		delete(f.held, name)
		unlock(f.file, offset(name))
	}
}

// Close gives every lock up.
func (f *File) Close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	// Closing alone would leave them to a child that has been forked and has not yet begun its program.
	for name := range f.held {
		unlock(f.file, offset(name))
	}
	clear(f.held)
	return f.file.Close()
}

func offset(name string) int64 {
	sum := sha256.Sum256([]byte(name))
	return int64(binary.BigEndian.Uint64(sum[:]) >> 2)
}
