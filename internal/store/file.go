package store

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"chela/internal/base/atomicfile"
)

// pageSize is the size of a page in every database that chela has made.
const pageSize = 4096

// A restore or a salvage prepares the new state in StagingFolder. The file ReplacePlan exists while
// it moves that state into place. Both are relative to the state folder.
const (
	StagingFolder = ".chela-staging"
	ReplacePlan   = StagingFolder + "/plan.json"
)

// ErrHalfReplaced refuses a state folder that holds part of the old state and part of the new.
var ErrHalfReplaced = errors.New("a restore or a salvage has not finished; run the command again, which finishes it first")

// Exists reports whether dir has a database. The remains of a lost one count too, so that the folder is not
// mistaken for a new installation.
func Exists(dir string) bool {
	for _, name := range []string{FileName, FileName + "-wal", ReplacePlan} {
		if _, err := os.Lstat(filepath.Join(dir, name)); !errors.Is(err, fs.ErrNotExist) {
			return true
		}
	}
	return false
}

// checkFiles detects damage that SQLite would mistake for a new or a smaller database, and then make
// permanent. It changes nothing. If there is no database at all, it returns fs.ErrNotExist.
func checkFiles(ctx context.Context, dir string) error {
	if _, err := os.Lstat(filepath.Join(dir, ReplacePlan)); err == nil {
		return ErrHalfReplaced
	}
	path := filepath.Join(dir, FileName)
	log, logErr := os.Stat(path + "-wal") // the log is read first, since another process may be creating both files
	file, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist) && logErr == nil:
		return damaged("the file is gone, and only its log " + FileName + "-wal is left")
	case errors.Is(err, fs.ErrNotExist):
		if target, linkErr := os.Readlink(path); linkErr == nil {
			return fmt.Errorf("it is a link to %s, which is missing; bring that back, or remove the link to start afresh", target)
		}
		return err
	case err != nil:
		return err
	case file.Size() == 0:
		return damaged("the file is empty")
	case file.Size() < pageSize:
		return damaged("the file is cut off, or is no database")
	case logErr == nil && log.Size() > 0:
		return inspect(dir, "mode=ro", func(s *Store) error { return s.checkLogCoversTail(ctx) })
	case file.Size()%pageSize != 0: // SQLite itself notices when whole pages are missing
		return damaged("the file is cut off")
	}
	return nil
}

func damaged(how string) error { return DetailedError{ErrDamaged, errors.New(how)} }

// checkLogCoversTail checks that every page beyond the end of the file is in the write-ahead log.
func (s *Store) checkLogCoversTail(ctx context.Context) error {
	pages, err := value[int64](s.reader(ctx), `PRAGMA page_count`)
	if err != nil {
		return err
	}
	logged := loggedPages(s.Path() + "-wal")
	file, err := os.Stat(s.Path())
	if err != nil {
		return err
	}
	for page := file.Size()/pageSize + 1; page <= pages; page++ {
		if !logged[page] {
			return s.quickCheck(ctx) // this may be only a checkpoint in another process
		}
	}
	return nil
}

// loggedPages returns the numbers of the pages that a write-ahead log has frames for.
func loggedPages(path string) map[int64]bool {
	const logHeader, frameHeader = 32, 24
	pages := map[int64]bool{}
	log, err := os.Open(path)
	if err != nil {
		return pages
	}
	defer log.Close()
	var number [4]byte
	for at := int64(logHeader); ; at += frameHeader + pageSize {
		if _, err := log.ReadAt(number[:], at); err != nil {
			return pages
		}
		pages[int64(binary.BigEndian.Uint32(number[:]))] = true
	}
}

func (s *Store) quickCheck(ctx context.Context) error {
	verdict, err := value[string](s.reader(ctx), `SELECT quick_check FROM pragma_quick_check`)
	if err == nil && verdict != "ok" {
		return damaged(verdict)
	}
	return err
}

// ensureFile checks the database, or creates it if there is none. The new file is renamed into place once it
// has a header, so a first start that is killed never leaves an empty database.
func (s *Store) ensureFile(ctx context.Context) error {
	if err := checkFiles(ctx, s.dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	unlock, err := s.lockFormat(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	if err := checkFiles(ctx, s.dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	draft := s.Path() + "-new"
	for _, suffix := range []string{"-journal", "-wal", "-shm"} {
		_ = os.Remove(draft + suffix) // these exist only if an earlier start was killed
	}
	if err := os.WriteFile(draft, nil, 0o600); err != nil { // so that SQLite does not choose the mode
		return err
	}
	db := connect(draft)
	_, err = db.Exec(`PRAGMA journal_mode = WAL`)
	if err := errors.Join(err, db.Close()); err != nil {
		return errors.Join(err, os.Remove(draft))
	}
	if err := os.Rename(draft, s.Path()); err != nil {
		return err
	}
	atomicfile.SyncDir(s.dir)
	return nil
}

// Path is where the database file is.
func (s *Store) Path() string { return filepath.Join(s.dir, FileName) }
