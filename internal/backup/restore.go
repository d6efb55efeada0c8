package backup

import (
	"archive/zip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"chela/internal/fspath"
	"chela/internal/store"
)

const (
	maxManifestBytes = 64 << 20
	maxLinkBytes     = 4096
)

// Restored is what Restore did.
type Restored struct {
	Manifest
	SetAside  string            `json:"setAside,omitempty"` // the folder that has the state from before
	Abandoned []store.Abandoned `json:"abandoned,omitempty"`
}

// Restore makes the archive the contents of the state folder. It unpacks and checks all of it
// before it moves anything, and deletes nothing.
func Restore(ctx context.Context, archive, state string) (r Restored, err error) {
	reader, err := zip.OpenReader(archive)
	if errors.Is(err, zip.ErrFormat) {
		return r, fmt.Errorf("%s is not a chela backup, or has been cut short", archive)
	} else if err != nil {
		return r, err
	}
	defer reader.Close()
	if r.Manifest, err = readManifest(&reader.Reader); err != nil {
		return r, fmt.Errorf("%s %w", archive, err)
	}
	if err := os.MkdirAll(state, 0o700); err != nil {
		return r, err
	}
	err = alone(state, func(scratch string) error {
		if err := r.stage(ctx, &reader.Reader, scratch); err != nil {
			return fmt.Errorf("%s cannot be restored, and nothing was changed: %w", archive, err)
		}
		r.SetAside, err = swap(state, scratch, archive)
		return err
	})
	return r, err
}

// Salvage checks the database in the state folder, and rebuilds it if it is damaged.
func Salvage(state string) (report store.Salvaged, err error) {
	if _, err := os.Stat(state); err != nil {
		return report, fmt.Errorf("there is nothing to salvage: %w", err)
	}
	err = alone(state, func(scratch string) error {
		report, err = store.Salvage(state, scratch, newAside(state, "damaged"))
		return err
	})
	return report, err
}

// alone runs do with the state folder to itself, and an empty folder in it.
func alone(state string, do func(scratch string) error) error {
	lock, err := store.Exclude(state)
	if err != nil {
		return err
	}
	defer lock.Close()
	scratch, err := os.MkdirTemp(state, scratchPrefix)
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(scratch) }() // what stays does no harm
	return do(scratch)
}

func newAside(state, what string) string {
	base := filepath.Join(state, asideFolder, stamp(time.Now())+"-"+what)
	for n, name := 2, base; ; n++ {
		if _, err := os.Lstat(name); err != nil {
			return name
		}
		name = base + "-" + strconv.Itoa(n)
	}
}

func readManifest(archive *zip.Reader) (m Manifest, err error) {
	i := slices.IndexFunc(archive.File, func(f *zip.File) bool { return f.Name == manifestName })
	if i < 0 {
		return m, errors.New("is not a chela backup: it has no " + manifestName)
	}
	data, err := readSmall(archive.File[i], maxManifestBytes)
	if err == nil {
		err = json.Unmarshal(data, &m)
	}
	switch {
	case m.Format > format:
		return m, fmt.Errorf("was made by a newer chela (its format is %d, and this one reads up to %d); upgrade chela", m.Format, format)
	case err != nil:
		return m, fmt.Errorf("is damaged: %s: %w", manifestName, err)
	case m.Format < 1:
		return m, errors.New("is not a chela backup")
	case len(archive.File)-1 != m.Files:
		return m, fmt.Errorf("has been altered: it holds %d files and not %d", len(archive.File)-1, m.Files)
	}
	return m, nil
}

func readSmall(f *zip.File, limit uint64) ([]byte, error) {
	if f.UncompressedSize64 > limit {
		return nil, errors.New("it is too large")
	}
	content, err := f.Open()
	if err != nil {
		return nil, err
	}
	defer content.Close()
	return io.ReadAll(content)
}

// stage unpacks the archive into scratch. Links come last, so that nothing is written through one.
func (r *Restored) stage(ctx context.Context, archive *zip.Reader, scratch string) error {
	root, err := os.OpenRoot(scratch)
	if err != nil {
		return err
	}
	defer root.Close()
	unpackAll := func(links bool) error {
		for _, f := range archive.File {
			if f.Name == manifestName || (f.Mode()&fs.ModeSymlink != 0) != links {
				continue
			}
			if err := errors.Join(ctx.Err(), unpack(root, f)); err != nil {
				return fmt.Errorf("%q: %w", f.Name, err)
			}
		}
		return nil
	}
	if err := unpackAll(false); err != nil {
		return err
	}
	if info, err := root.Stat(store.FileName); err != nil || info.Size() == 0 {
		return errors.New("it holds no database")
	}
	if r.Contents, r.Abandoned, err = store.Revive(scratch); errors.Is(err, store.ErrDamaged) {
		return errors.New("the database in it is damaged; try an earlier backup")
	} else if err != nil {
		return err
	}
	return unpackAll(true)
}

func unpack(root *os.Root, f *zip.File) error {
	name, ok := strings.CutPrefix(strings.TrimSuffix(f.Name, "/"), statePrefix)
	top, _, _ := strings.Cut(filepath.ToSlash(name), "/")
	switch {
	case !ok || !filepath.IsLocal(name) || path.Clean(name) != name:
		return errors.New("the path leads out of the state folder")
	case store.Owns(top) && (name != store.FileName || !f.Mode().IsRegular()), strings.EqualFold(top, asideFolder), isTransient(top):
		return errors.New("no backup holds such a file")
	case f.Mode().IsDir():
		return root.MkdirAll(name, 0o700)
	}
	if err := root.MkdirAll(path.Dir(name), 0o700); err != nil {
		return err
	}
	if f.Mode()&fs.ModeSymlink != 0 {
		target, err := readSmall(f, maxLinkBytes)
		if err != nil {
			return err
		}
		// A folder of this name is a linked one, whose config files were packed by their content.
		if info, err := root.Lstat(name); err == nil && info.IsDir() {
			return nil
		}
		return root.Symlink(string(target), name)
	}
	content, err := f.Open()
	if err != nil {
		return err
	}
	defer content.Close()
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600|f.Mode()&0o100)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Sync(), file.Close(), root.Chtimes(name, f.Modified, f.Modified))
}

// swap moves the present state aside and the staged one in. If a move fails it undoes the others.
func swap(state, scratch, archive string) (aside string, err error) {
	present, err := os.ReadDir(state)
	if err != nil {
		return "", err
	}
	staged, err := os.ReadDir(scratch)
	if err != nil {
		return "", err
	}
	var moves [][2]string
	for _, entry := range present {
		name := entry.Name()
		if from := filepath.Join(state, name); !isTransient(name) && name != asideFolder && name != filepath.Base(scratch) &&
			!isArchive(name) && fspath.Resolved(from) != fspath.Resolved(archive) {
			if aside == "" {
				aside = newAside(state, "before-restore")
				err = os.MkdirAll(aside, 0o700)
			}
			moves = append(moves, [2]string{from, filepath.Join(aside, name)})
		}
	}
	if err != nil {
		return "", err
	}
	for _, entry := range staged {
		if name := entry.Name(); !isTransient(name) {
			moves = append(moves, [2]string{filepath.Join(scratch, name), filepath.Join(state, name)})
		}
	}
	for i, move := range moves {
		if err := os.Rename(move[0], move[1]); err != nil {
			for _, done := range slices.Backward(moves[:i]) {
				if undo := os.Rename(done[1], done[0]); undo != nil {
					return aside, fmt.Errorf("%w; the restore is half done, and the rest of the old state is in %s: %w", err, aside, undo)
				}
			}
			return "", fmt.Errorf("nothing was restored: %w", err)
		}
	}
	return aside, nil
}
