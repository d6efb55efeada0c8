package store

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"time"
)

// migrations holds one file for each format version, in order. A released file never changes.
//
//go:embed migrations/*.sql
var migrations embed.FS

// migrate brings the file to the newest format. The usual case, with nothing to do, takes no lock.
func (s *Store) migrate() error {
	files, err := fs.Glob(migrations, "migrations/*.sql")
	if err != nil {
		return err
	}
	if version, err := formatVersion(s.glance(), len(files)); err != nil || version == len(files) {
		return err
	}
	// SQLite does not wait for the lock that a change of journal mode needs, so we take turns.
	const lock = "migration"
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(5 * time.Millisecond) {
		ok, err := s.locks.TryLock(lock)
		if ok {
			break
		}
		if err != nil {
			return err
		} else if time.Now().After(deadline) {
			return errors.New("another chela has been upgrading the database for over a minute")
		}
	}
	defer s.locks.Unlock(lock)

	if err := s.writer.useWAL(); err != nil {
		return err
	}
	return s.write(func(tx *tx) error {
		version, err := formatVersion(tx.querier, len(files))
		if err != nil {
			return err
		}
		for _, name := range files[version:] {
			script, err := migrations.ReadFile(name)
			if err == nil {
				err = tx.script(string(script))
			}
			if err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
		return tx.script(fmt.Sprintf("PRAGMA user_version = %d", len(files)))
	})
}

func formatVersion(q querier, newest int) (version int, err error) {
	if err := q.row(`PRAGMA user_version`).scan(&version); err != nil {
		return 0, err
	}
	if version > newest {
		return 0, fmt.Errorf("%w (its format is %d, and this one reads up to %d)", ErrNewer, version, newest)
	}
	return version, nil
}
