package store

import (
	"errors"
	"os"
	"path/filepath"

	"chela/internal/oslock"
)

// Peek lets read look at the store in dir as it is: nothing is made, and no format is migrated.
func Peek(dir string, read func(*Store) error) error {
	path := filepath.Join(dir, FileName)
	if _, err := os.Stat(path); err != nil {
		return err
	}
	locks, err := oslock.Open(filepath.Join(dir, lockFileName))
	if err != nil {
		return err
	}
	s := &Store{dir: dir, locks: locks, readers: connect(path, "query_only(1)")}
	if err = s.enter(path); err == nil {
		err = read(s)
	}
	return errors.Join(err, s.readers.Close(), locks.Close())
}
