package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"chela/internal/core/work"
)

// ErrOlder is returned by Inspect for a sound database that the next Open will upgrade.
var ErrOlder = errors.New("the database has an older format, and is upgraded when chela next opens it")

// ReadOnly is what can be asked of a database that Inspect has opened.
type ReadOnly interface {
	Check(ctx context.Context) (Contents, error)
	Sessions(ctx context.Context, f SessionFilter) (page []Session, total int, err error)
	Jobs(ctx context.Context, into any) error
	Pairings(ctx context.Context, channel string) ([]Pairing, error)
	Cooldowns(ctx context.Context) (map[string]work.Cooldown, error)
	Secrets(ctx context.Context) ([]Secret, error)
	Withdrawals(ctx context.Context) ([]Withdrawal, error)
	UnsentDeliveries(ctx context.Context, limit int) ([]Delivery, error)
}

// Inspect calls look with read-only access to the store in dir, which other processes may be using. Unlike
// Open it creates no file, and neither upgrades nor checkpoints the database. If there is none, it returns
// fs.ErrNotExist.
func Inspect(ctx context.Context, dir string, look func(ReadOnly) error) error {
	if err := checkFiles(ctx, dir); err != nil {
		return err
	}
	lookIfCurrent := func(s *Store) error {
		if missing, err := missingMigrations(s.reader(ctx)); err != nil {
			return err
		} else if len(missing) > 0 {
			return cmp.Or(s.quickCheck(ctx), ErrOlder)
		}
		return look(s)
	}
	path := filepath.Join(dir, FileName)
	before, err := os.Stat(path)
	if err != nil {
		return err
	}
	// Even a read-only connection would create a log and leave it behind. If there is no log, no process has the
	// file open, so it is read as immutable. That result counts unless the file has changed meanwhile.
	if _, err := os.Stat(path + "-wal"); errors.Is(err, fs.ErrNotExist) {
		err = inspect(dir, "immutable=1", lookIfCurrent)
		if after, _ := os.Stat(path); after == nil || after.ModTime().Equal(before.ModTime()) {
			return err
		}
	}
	return inspect(dir, "mode=ro", lookIfCurrent)
}

func inspect(dir, how string, look func(*Store) error) error {
	s := &Store{dir: dir}
	s.readers, _ = sql.Open("sqlite", fileURI(s.Path(), how+"&_pragma=busy_timeout(30000)")) // fails only for a driver that is not linked
	defer s.readers.Close()
	return classify(look(s))
}
