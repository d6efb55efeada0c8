package store

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"strings"

	"chela/internal/base/oslock"
)

// ErrInUse refuses to replace a database that is open.
var ErrInUse = errors.New("another chela is using this state folder; stop the gateway and any chats, then try again")

// ErrBeingReplaced refuses to open a database while a restore or a salvage has it.
var ErrBeingReplaced = errors.New("a restore or a salvage is under way; try again when it has finished")

// IsStoreFile reports whether a name in the state folder is one of the store's files.
func IsStoreFile(name string) bool {
	name = strings.ToLower(name)
	return name == FileName || strings.HasPrefix(name, FileName+"-") || name == reserveFileName || name == lockFileName
}

// LockExclusive keeps every other chela from opening the store in dir until the result is closed.
func LockExclusive(dir string) (*oslock.File, error) {
	return lockStore(dir, (*oslock.File).TryLock, ErrInUse)
}

// LockShared keeps a restore or a salvage from starting in dir until the result is closed.
func LockShared(dir string) (*oslock.File, error) {
	return lockStore(dir, (*oslock.File).TryShare, ErrBeingReplaced)
}

func lockStore(dir string, try func(*oslock.File, string) (bool, error), taken error) (*oslock.File, error) {
	locks, err := oslock.Open(filepath.Join(dir, lockFileName))
	if err != nil {
		return nil, err
	}
	if ok, err := try(locks, inUseLock); err != nil || !ok {
		return nil, errors.Join(cmp.Or(err, taken), locks.Close())
	}
	return locks, nil
}

// Contents says how much a database holds.
type Contents struct {
	Sessions int `json:"sessions"`
	Entries  int `json:"entries"`
}

// Backup writes a consistent copy of the database in dir to the folder to, and checks the copy. It neither
// blocks writers nor upgrades the original. The caller holds LockShared.
func Backup(ctx context.Context, dir, to string) (Contents, error) {
	if err := checkFiles(ctx, dir); err == nil {
		db := connect(filepath.Join(dir, FileName))
		_, err = db.ExecContext(ctx, `VACUUM INTO ?`, filepath.Join(to, FileName))
		if err := errors.Join(classify(err), db.Close()); err != nil {
			return Contents{}, err
		}
	} else if !errors.Is(err, fs.ErrNotExist) {
		return Contents{}, err
	}
	return CheckCopy(ctx, to)
}

// PrepareRestore checks the backup that was unpacked in dir and makes it ready for use. Work that was
// unfinished when the backup was made has probably been done since, so it is given up.
func PrepareRestore(ctx context.Context, dir string) (contents Contents, abandoned []Abandoned, err error) {
	s, err := open(ctx, dir, Options{})
	if err != nil {
		return contents, nil, err
	}
	if contents, err = s.Check(ctx); err == nil {
		err = s.writer.useWAL() // a backup is not in WAL mode
	}
	if err == nil {
		abandoned, err = writeResult(ctx, s, func(tx *tx) ([]Abandoned, error) {
			return tx.abandon("chela was restored from a backup that was made before it had finished"), nil
		})
	}
	return contents, abandoned, errors.Join(err, s.Close())
}
