package files

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"chela/internal/base/atomicfile"
)

// maxPatchBytes bounds the files of one patch together, since all are held in memory to be put back.
const maxPatchBytes = 4 * maxEditBytes

// fileChange is a file as it is on disk, and as a patch leaves it.
type fileChange struct {
	path string
	info fs.FileInfo // nil if it is not on disk
	old  []byte

	exists bool
	data   []byte
	mode   fs.FileMode // 0 for a new file's default
}

// fileChanges are written together or not at all.
type fileChanges struct {
	files []*fileChange
	size  int64
}

// open returns the state of a file after the changes so far.
func (c *fileChanges) open(path string) (*fileChange, error) {
	if i := slices.IndexFunc(c.files, func(f *fileChange) bool { return f.path == path }); i >= 0 {
		return c.files[i], nil
	}
	f := &fileChange{path: path}
	file, info, err := openToChange(path)
	if err == nil {
		defer file.Close()
		if i := slices.IndexFunc(c.files, func(f *fileChange) bool { return f.info != nil && os.SameFile(f.info, info) }); i >= 0 {
			return nil, fmt.Errorf("it is the same file as %s; use one name for it", c.files[i].path)
		}
		if c.size += info.Size(); info.Size() > maxEditBytes || c.size > maxPatchBytes {
			return nil, fmt.Errorf("a patch takes files of up to %d MiB, and %d MiB in all; use exec", maxEditBytes>>20, maxPatchBytes>>20)
		}
		f.old, err = io.ReadAll(io.LimitReader(file, 2*maxEditBytes))
		f.info, f.exists, f.data, f.mode = info, true, f.old, info.Mode().Perm()
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	c.files = append(c.files, f)
	return f, nil
}

// commit writes the files, and puts back those already written if one fails. It removes files last, so that a crash in
// the middle of a move leaves both copies.
func (c *fileChanges) commit() error {
	var undo []func() error
	for _, removing := range []bool{false, true} {
		for _, f := range c.files {
			if f.exists == removing {
				continue
			}
			if err := f.apply(&undo); err != nil {
				var failures error
				for _, step := range slices.Backward(undo) {
					failures = errors.Join(failures, step())
				}
				if failures != nil {
					return fmt.Errorf("%w. Some files could not be put back, so read them again: %w", err, failures)
				}
				return fmt.Errorf("no file was changed: %w", err)
			}
		}
	}
	return nil
}

// apply makes the change on disk, and adds the steps that reverse it to undo.
func (f *fileChange) apply(undo *[]func() error) (err error) {
	var reverse func() error
	switch {
	case f.info == nil && !f.exists:
		return nil
	case !f.exists:
		err, reverse = os.Remove(f.path), func() error { return createWithMode(f.path, f.old, f.info.Mode().Perm()) }
	case f.info == nil:
		if err = makeFolders(filepath.Dir(f.path), undo); err == nil {
			err, reverse = createWithMode(f.path, f.data, f.mode), func() error { return os.Remove(f.path) }
		}
	case bytes.Equal(f.data, f.old):
		return nil
	default:
		err, reverse = overwrite(f.path, f.data), func() error { return overwrite(f.path, f.old) }
	}
	if err == nil {
		*undo = append(*undo, reverse)
	}
	return err
}

func createWithMode(path string, data []byte, mode fs.FileMode) error {
	if mode == 0 {
		mode = 0o666
	}
	return atomicfile.Write(path, data, mode)
}

func overwrite(path string, data []byte) error {
	file, info, err := openToChange(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return replace(path, file, info, data)
}

func makeFolders(dir string, undo *[]func() error) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) || dir == filepath.Dir(dir) {
		return err
	}
	if err := makeFolders(filepath.Dir(dir), undo); err != nil {
		return err
	}
	err := os.Mkdir(dir, 0o777)
	if err == nil {
		*undo = append(*undo, func() error { return os.Remove(dir) })
	}
	return err
}
