package store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
)

const (
	reserveFileName = "chela.reserve"
	reserveBytes    = 1 << 20
)

// reserve is a file that only takes up disk space. New work is accepted only while it exists. When the disk
// fills up it is deleted, which leaves room to finish the work that was accepted before.
type reserve struct {
	path string
	held bool // guarded by writer.lock
}

func (r *reserve) ensure() error {
	if r.held {
		return nil
	}
	if !r.exists() {
		if err := r.fill(); err != nil {
			r.release()
			return fmt.Errorf("%w (%w)", errNoReserve, err)
		}
	}
	r.held = true
	return nil
}

func (r *reserve) exists() bool {
	info, err := os.Stat(r.path)
	return err == nil && info.Size() >= reserveBytes
}

// DiskFull reports whether new work is being refused because the disk is full.
func (s *Store) DiskFull(ctx context.Context) bool {
	w := s.writer
	if w.reserve.exists() {
		return false
	}
	select {
	case w.lock <- struct{}{}:
		defer func() { <-w.lock }()
		return w.reserve.ensure() != nil
	case <-ctx.Done():
		return false
	}
}

// errNoReserve says that the reserve could not be created. It differs from ErrDiskFull, to which the writer
// reacts by deleting the reserve and trying again.
var errNoReserve = errors.New("no room for new work")

func (r *reserve) fill() error {
	file, err := os.OpenFile(r.path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = io.CopyN(file, rand.Reader, reserveBytes) // a file system may compress zeros to nothing
	return errors.Join(err, file.Close())
}

func (r *reserve) release() {
	r.held = false
	_ = os.Remove(r.path) // it may be gone already
}
