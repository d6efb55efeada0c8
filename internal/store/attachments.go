package store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// attachmentsDir holds the copies of files that wait to be sent, where the agent's commands cannot change
// them. Each copy has its own folder, named after the time it was made, so that it keeps its file name.
func (s *Store) attachmentsDir() string { return filepath.Join(s.dir, "outbox") }

// SaveAttachment writes the copy of a file that is about to be queued, and returns its path.
func (s *Store) SaveAttachment(ctx context.Context, name string, content io.Reader) (string, error) {
	if err := ctx.Err(); err != nil {
		return "", err
	}
	dir := filepath.Join(s.attachmentsDir(), fmt.Sprint(now(), "-", rand.Text()))
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	path := filepath.Join(dir, filepath.Base(name))
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err == nil {
		_, err = io.Copy(file, content)
		err = errors.Join(err, file.Sync(), file.Close())
	}
	if err != nil {
		return "", errors.Join(err, os.RemoveAll(dir))
	}
	return path, nil
}

// RemoveAttachments removes copies that SaveAttachment made, and leaves any other path alone.
func (s *Store) RemoveAttachments(paths ...string) {
	for _, path := range paths {
		if dir := filepath.Dir(path); filepath.Dir(dir) == s.attachmentsDir() {
			_ = os.RemoveAll(dir) // SweepAttachments tries again
		}
	}
}

// SweepAttachments removes the copies that were made before cutoff and that no unsent delivery refers to.
func (s *Store) SweepAttachments(ctx context.Context, cutoff time.Time) error {
	entries, _ := os.ReadDir(s.attachmentsDir()) // the folder may not exist yet
	for _, entry := range entries {
		stamp, _, _ := strings.Cut(entry.Name(), "-")
		if made, err := strconv.ParseInt(stamp, 10, 64); err != nil || made >= cutoff.UnixMilli() {
			continue
		}
		err := s.reader(ctx).row(`SELECT 1 FROM outbox INDEXED BY outbox_open WHERE state != 'sent' AND (instr(body, ?1) OR instr(parts, ?1))`,
			entry.Name()).scan(new(int))
		if errors.Is(err, ErrNotFound) {
			err = os.RemoveAll(filepath.Join(s.attachmentsDir(), entry.Name()))
		}
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}
