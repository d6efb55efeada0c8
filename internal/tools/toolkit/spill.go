package toolkit

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// Limits on the files that keep long output.
const (
	maxSpillBytes  = 64 << 20
	maxFolderBytes = 512 << 20
	maxFolderFiles = 200
	maxSpillAge    = 7 * 24 * time.Hour
	spillPrefix    = "output-"
)

// Spill is a file that stores output too long for the model. Writing returns no error, because a full disk must not
// stop a command. Hint reports any failure instead.
type Spill struct {
	Path string // empty if no file could be made
	file *os.File
	size int
	full bool
	err  error
}

// NewSpill makes a file in dir, and removes old ones.
func NewSpill(dir string) *Spill { return newSpill(dir, ".txt") }

// SaveBinary saves output that is not text, under the same limits as a Spill. ext is the file name's extension.
func SaveBinary(dir, ext string, data []byte) (path string, err error) {
	s := newSpill(dir, ext)
	s.Add(data)
	s.Close()
	return s.Path, s.err
}

func newSpill(dir, ext string) *Spill {
	if dir == "" {
		return &Spill{err: errors.New("there is no folder for it")}
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return &Spill{err: err}
	}
	prune(dir)
	path := filepath.Join(dir, spillPrefix+strings.ToLower(rand.Text()[:10])+ext)
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return &Spill{err: err}
	}
	return &Spill{Path: path, file: file}
}

// Add appends as much of p as the file may hold.
func (s *Spill) Add(p []byte) {
	if s.err != nil || s.full {
		return
	}
	if s.size+len(p) > maxSpillBytes {
		p, s.full = p[:maxSpillBytes-s.size], true
	}
	s.size += len(p)
	_, s.err = s.file.Write(p)
}

// Close ends the writing. The file stays.
func (s *Spill) Close() {
	if s.file != nil {
		s.err = errors.Join(s.err, s.file.Close())
		s.file = nil
	}
}

// Hint tells the model how to read the output that was cut.
func (s *Spill) Hint() string {
	switch {
	case s.err != nil:
		return " The rest could not be saved (" + s.err.Error() + "); ask for less."
	case s.full:
		return " Use read or grep on " + s.Path + " for the first 64 MiB; no more was saved."
	default:
		return " Use read or grep on " + s.Path + " for all of it."
	}
}

// prune keeps the newest files that fit the folder's limits. A file that cannot be removed is tried again next time.
func prune(dir string) {
	entries, _ := os.ReadDir(dir)
	var files []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() && strings.HasPrefix(entry.Name(), spillPrefix) {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	var total int64
	for i, info := range files {
		total += info.Size()
		if i+1 >= maxFolderFiles || total > maxFolderBytes || time.Since(info.ModTime()) > maxSpillAge {
			_ = os.Remove(filepath.Join(dir, info.Name()))
		}
	}
}
