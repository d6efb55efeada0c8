package store

import (
	"cmp"
	"context"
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
func (s *Store) migrate(ctx context.Context) error {
	files, err := fs.Glob(migrations, "migrations/*.sql")
	if err != nil {
		return err
	}
	if version, err := formatVersion(s.shortRead(ctx), len(files)); err != nil || version == len(files) {
		return err
	}
	unlock, err := s.lockFormat(ctx)
	if err != nil {
		return err
	}
	defer unlock()

	if err := s.writer.useWAL(); err != nil {
		return err
	}
	return s.write(ctx, func(tx *tx) error {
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

// lockFormat waits for the right to make or upgrade the file. SQLite does not wait for the lock that
// a change of journal mode needs, so processes take turns.
func (s *Store) lockFormat(ctx context.Context) (unlock func(), err error) {
	const lock = "migration"
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline) && ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
		if ok, err := s.locks.TryLock(lock); err != nil {
			return nil, err
		} else if ok {
			return func() { s.locks.Unlock(lock) }, nil
		}
	}
	return nil, cmp.Or(ctx.Err(), errors.New("another chela has been upgrading the database for over a minute"))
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
