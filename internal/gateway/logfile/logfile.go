// Package logfile writes the gateway's log to a file of bounded size, and reads it back.
package logfile

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
)

// MaxBytes is the size at which the gateway's log is rotated. One older file is kept.
const MaxBytes = 5 << 20

const olderSuffix = ".1"

// Path returns the path of the log in a state folder.
func Path(state string) string { return filepath.Join(state, "logs", "gateway.log") }

// Writer appends whole lines to a log. It is safe for concurrent use.
type Writer struct {
	path  string
	limit int64

	mu   sync.Mutex
	file *os.File // nil after a failed rotation, until a write can open it again
	size int64
}

// Open opens or makes the log at path, to be rotated at limit bytes.
func Open(path string, limit int64) (*Writer, error) {
	w := &Writer{path: path, limit: limit}
	return w, w.open()
}

func (w *Writer) open() (err error) {
	if err := os.MkdirAll(filepath.Dir(w.path), 0o700); err != nil {
		return err
	}
	if w.file, err = os.OpenFile(w.path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600); err != nil {
		return err
	}
	w.size, err = w.file.Seek(0, io.SeekEnd)
	return err
}

func (w *Writer) Write(line []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.file != nil && w.size > 0 && w.size+int64(len(line)) > w.limit {
		_ = w.file.Close()
		w.file = nil
		_ = os.Rename(w.path, w.path+olderSuffix) // If a reader blocks the rename, the next write tries again.
	}
	if w.file == nil {
		if err := w.open(); err != nil {
			return 0, err
		}
	}
	n, err := w.file.Write(line)
	if err != nil && os.Truncate(w.path, w.size) == nil { // On a full disk, a partial line would corrupt the next line too.
		return 0, err
	}
	w.size += int64(n)
	return n, err
}

// Close closes the log.
func (w *Writer) Close() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.file.Close()
}

// Page is some lines of a log, and the cursor from which to read those that follow.
type Page struct {
	File   string   `json:"file"`
	Cursor int64    `json:"cursor"`
	Lines  []string `json:"lines"`
}

// Tail returns the last limit lines. With a cursor it returns every line written since instead,
// across one rotation. A log that does not exist is empty.
func Tail(path string, cursor *int64, limit int) (Page, error) {
	page := Page{File: path, Lines: []string{}}
	var from int64
	if cursor != nil {
		from = max(*cursor, 0)
	}
	data, rotated, err := readFrom(path, from)
	if rotated {
		data, _, err = readFrom(path, 0)
	} else {
		page.Cursor = from
	}
	if err != nil {
		return page, err
	}
	page.Cursor += int64(len(data))
	if rotated || cursor == nil && bytes.Count(data, []byte{'\n'}) < limit {
		older, _, err := readFrom(path+olderSuffix, from)
		if err != nil {
			return page, err
		}
		data = append(older, data...)
	}
	for line := range strings.Lines(string(data)) {
		page.Lines = append(page.Lines, strings.TrimSuffix(line, "\n"))
	}
	if cursor == nil {
		page.Lines = page.Lines[max(len(page.Lines)-max(limit, 0), 0):]
	}
	return page, nil
}

// readFrom returns the whole lines from offset on, or reports that the file is shorter than that.
func readFrom(path string, offset int64) (lines []byte, shorter bool, err error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, offset > 0, nil
	} else if err != nil {
		return nil, false, err
	}
	defer file.Close()
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil || size < offset {
		return nil, err == nil, err
	}
	data, err := io.ReadAll(io.NewSectionReader(file, offset, size-offset))
	return data[:bytes.LastIndexByte(data, '\n')+1], false, err
}
