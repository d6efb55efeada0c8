// Package atomicfile replaces a file so that a reader, or a crash, finds the old content or the new.
package atomicfile

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// Write replaces the file at path with data. It writes through a symbolic link, and an existing
// file keeps its permissions and owner; a new one gets perm, less the umask. A folder, a
// device or a pipe is refused.
func Write(path string, data []byte, perm fs.FileMode) error {
	old, statErr := os.Stat(path)
	if statErr == nil && !old.Mode().IsRegular() {
		return &fs.PathError{Op: "write", Path: path, Err: errors.New("not a regular file")}
	}
	path, err := target(path)
	if err != nil {
		return err
	}
	if statErr == nil {
		perm = 0o600 // until it has the old file's, which the umask must not change
	}
	name := filepath.Join(filepath.Dir(path), ".chela-"+rand.Text()[:10]+".tmp")
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return &fs.PathError{Op: "write", Path: path, Err: errors.Unwrap(err)} // the temporary name would only puzzle
	}
	_, err = file.Write(data)
	if err == nil && statErr == nil {
		keepOwner(file, old)
		err = file.Chmod(old.Mode())
	}
	if err = errors.Join(err, file.Sync(), file.Close()); err == nil {
		err = os.Rename(name, path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(name))
	}
	SyncDir(filepath.Dir(path))
	return nil
}

// WritePrivate is Write for what may hold a secret: it makes the folder if need be, and leaves the
// file to its owner alone, whatever permissions it had.
func WritePrivate(path string, data []byte) error {
	err := os.MkdirAll(filepath.Dir(path), 0o700)
	if info, missing := os.Stat(path); err == nil && missing == nil && info.Mode().IsRegular() {
		err = os.Chmod(path, 0o600)
	}
	if err == nil {
		err = Write(path, data, 0o600)
	}
	if err != nil {
		return fmt.Errorf("cannot save %s: %w", path, err)
	}
	return nil
}

// target follows symbolic links to the file that path stands for, which need not exist yet.
func target(path string) (string, error) {
	const maxLinks = 40
	for range maxLinks {
		link, err := os.Readlink(path)
		if err != nil {
			return path, nil //nolint:nilerr // not a link, so this is the file
		}
		if !filepath.IsAbs(link) {
			dir, err := filepath.EvalSymlinks(filepath.Dir(path))
			if err != nil {
				return "", err
			}
			link = filepath.Join(dir, link)
		}
		path = link
	}
	return "", &fs.PathError{Op: "write", Path: path, Err: errors.New("too many symbolic links")}
}

// SyncDir makes a rename in dir durable, on the systems that can.
func SyncDir(dir string) {
	if d, err := os.Open(dir); err == nil {
		_ = d.Sync()
		_ = d.Close()
	}
}
