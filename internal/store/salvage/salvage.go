// Package salvage builds a sound database from the rows that can still be read in a damaged one.
package salvage

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"chela/internal/store"
	"chela/internal/store/salvage/pages"
)

// Report is what Run found and did.
type Report struct {
	Healthy bool `json:"healthy"` // no damage was found, so nothing was changed
	store.Contents
	Problem  string `json:"problem,omitempty"`
	SetAside string `json:"setAside,omitempty"` // the folder that has the damaged files

	Rows      map[string]int    `json:"rowsSaved,omitempty"` // by table
	BadPages  int               `json:"pagesLost"`
	BadRows   int               `json:"rowsLost"` // rows on lost pages cannot be counted, and are not included
	Gaps      []store.Gap       `json:"gaps,omitempty"`
	Abandoned []store.Abandoned `json:"abandoned,omitempty"`
}

// Run checks the database in dir, and changes nothing there. If it is damaged, a new one is made
// in the empty folder scratch, of every row that can still be read. The caller holds store.LockExclusive.
func Run(ctx context.Context, dir, scratch string) (Report, error) {
	db, log, err := openRaw(dir)
	if err != nil {
		return Report{}, err
	}
	report, err := salvage(ctx, db.SectionReader, log.SectionReader, scratch)
	return report, errors.Join(err, db.close(), log.close())
}

func salvage(ctx context.Context, db, log *io.SectionReader, scratch string) (report Report, err error) {
	if db.Size() == 0 && log.Size() > 0 {
		err = errors.New("the file is empty or gone, and only its log is left")
	} else if report.Contents, err = checkCopy(ctx, db, log, filepath.Join(scratch, "copy")); err == nil && pages.Open(db, log).LogBroken {
		err = errors.New("its log is damaged, which hides the latest commits")
	}
	if _, ours := errors.AsType[*fs.PathError](err); err == nil || ours || ctx.Err() != nil || errors.Is(err, store.ErrNewer) || errors.Is(err, store.ErrDiskFull) {
		report.Healthy = err == nil
		return report, err
	}
	report.Problem = store.Detail(err)

	err = rebuild(func() *pages.File { return pages.Open(db, log) }, filepath.Join(scratch, store.FileName), store.Migrations(), &report)
	if err == nil {
		report.Gaps, report.Abandoned, err = store.Repair(ctx, scratch)
	}
	if err == nil {
		report.Contents, err = store.CheckCopy(ctx, scratch)
	}
	return report, err
}

// checkCopy checks a copy, because SQLite writes to a database and its log even to read them.
func checkCopy(ctx context.Context, db, log *io.SectionReader, dir string) (store.Contents, error) {
	if err := os.Mkdir(dir, 0o700); err != nil {
		return store.Contents{}, err
	}
	defer func() { _ = os.RemoveAll(dir) }() // what stays does no harm
	if err := cmp.Or(copyFile(filepath.Join(dir, store.FileName), db), copyFile(filepath.Join(dir, store.FileName+"-wal"), log)); err != nil {
		return store.Contents{}, err
	}
	return store.CheckCopy(ctx, dir)
}

func copyFile(path string, from *io.SectionReader) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, io.NewSectionReader(from, 0, from.Size()))
	if e, ok := errors.AsType[*fs.PathError](err); ok && e.Op == "read" {
		err = errors.New("the disk cannot read parts of the file")
	}
	return errors.Join(err, file.Close())
}

// rawFile is a file that reads as empty if it does not exist.
type rawFile struct {
	*io.SectionReader
	close func() error
}

func openRaw(dir string) (db, log rawFile, err error) {
	one := func(name string) (rawFile, error) {
		file, err := os.Open(filepath.Join(dir, name))
		if errors.Is(err, fs.ErrNotExist) {
			return rawFile{io.NewSectionReader(strings.NewReader(""), 0, 0), func() error { return nil }}, nil
		} else if err != nil {
			return rawFile{}, err
		}
		info, err := file.Stat()
		if err != nil {
			return rawFile{}, errors.Join(err, file.Close())
		}
		return rawFile{io.NewSectionReader(file, 0, info.Size()), file.Close}, nil
	}
	if db, err = one(store.FileName); err != nil {
		return db, log, err
	}
	if log, err = one(store.FileName + "-wal"); err != nil {
		err = errors.Join(err, db.close())
	}
	return db, log, err
}
