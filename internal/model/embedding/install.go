package embedding

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"chela/internal/base/atomicfile"
	"chela/internal/base/bert"
	"chela/internal/base/fspath"
)

const lockFile = "lock"

// Copy installs the sentence-transformers model that is in a folder.
func Copy(ctx context.Context, state, from string) (Model, error) {
	var files []File
	for i, name := range []string{bert.ConfigFile, bert.TokenizerFile, bert.WeightsFile, bert.LengthFile, bert.PoolingFile, bert.ModulesFile} {
		const required = 3
		if f, err := describe(from, name); err == nil {
			files = append(files, f)
		} else if i < required || !errors.Is(err, fs.ErrNotExist) {
			return Model{}, fmt.Errorf("%s is not a model's folder: %s: %w", from, name, fspath.Cause(err))
		}
	}
	name := filepath.Base(from)
	if o, ok := (Model{ID: idOf(files)}).Offer(); ok {
		name = o.Name()
	}
	return install(ctx, state, name, files, func(f File, to *os.File) error {
		source, err := os.Open(filepath.Join(from, f.Name))
		if err != nil {
			return err
		}
		defer source.Close()
		if err := os.Truncate(to.Name(), 0); err != nil {
			return err
		}
		_, err = io.Copy(to, source)
		return cmp.Or(err, ctx.Err())
	})
}

// Remove deletes the installed model, and what is left of any download.
func Remove(state string) error {
	return withLock(state, func(root string) error {
		if err := os.Remove(filepath.Join(root, currentFile)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return removeAllBut(root, "")
	})
}

// install makes a model the one in use, but only once all its files are on disk and it has embedded a text. fetch
// appends the rest of a file to what an earlier attempt left.
func install(ctx context.Context, state, name string, files []File, fetch func(File, *os.File) error) (Model, error) {
	m := Model{Name: name, ID: idOf(files)}
	err := withLock(state, func(root string) error {
		m.dir = filepath.Join(root, m.ID)
		for _, f := range files {
			if err := ensure(m.dir, f, fetch); err != nil {
				return err
			}
		}
		if err := m.Try(ctx); err != nil {
			if current, _ := Installed(state); ctx.Err() == nil && current.ID != m.ID {
				_ = os.RemoveAll(m.dir)
			}
			return err
		}
		current, _ := json.Marshal(m) // only strings
		if err := atomicfile.Write(filepath.Join(root, currentFile), current, 0o600); err != nil {
			return err
		}
		return removeAllBut(root, m.ID)
	})
	return m, err
}

// Try loads the model and embeds a text.
func (m Model) Try(ctx context.Context) error {
	encoder := m.NewEncoder(time.Minute, false)
	defer encoder.Close()
	if _, err := encoder.Call(ctx, []string{"hello"}); err != nil {
		return fmt.Errorf("the model %s cannot be used: %w", m.Name, err)
	}
	return nil
}

// ensure fetches a file unless dir has it already. The file gets its name only if its checksum is right.
func ensure(dir string, f File, fetch func(File, *os.File) error) error {
	if found, err := describe(dir, f.Name); err == nil && found == f {
		return nil
	}
	const suffix = ".partial"
	path := filepath.Join(dir, f.Name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	partial, err := os.OpenFile(path+suffix, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	if err := cmp.Or(fetch(f, partial), partial.Sync(), partial.Close()); err != nil {
		return err
	}
	if found, err := describe(dir, f.Name+suffix); err != nil {
		return err
	} else if found.SHA256 != f.SHA256 {
		return errors.Join(fmt.Errorf("%s does not have the expected SHA-256, so it was discarded", f.Name), os.Remove(path+suffix))
	}
	defer atomicfile.SyncDir(filepath.Dir(path))
	return os.Rename(path+suffix, path)
}

func describe(dir, name string) (File, error) {
	path := filepath.Join(dir, name)
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return File{}, errors.New("not a regular file")
	}
	file, err := os.Open(path)
	if err != nil {
		return File{}, err
	}
	defer file.Close()
	sum := sha256.New()
	size, err := io.Copy(sum, file)
	return File{name, size, hex.EncodeToString(sum.Sum(nil))}, err
}

func withLock(state string, change func(root string) error) error {
	root := filepath.Join(state, Folder)
	if err := os.MkdirAll(root, 0o700); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(root, lockFile))
	defer lock.Close()
	if held, err := lock.TryLock(); !held {
		return cmp.Or(err, errors.New("another `chela memory setup` is running; wait for it to end"))
	}
	return change(root)
}

func removeAllBut(root, id string) error {
	entries, err := os.ReadDir(root)
	for _, e := range entries {
		if name := e.Name(); name != id && name != currentFile && name != lockFile {
			err = errors.Join(err, os.RemoveAll(filepath.Join(root, name)))
		}
	}
	return err
}
