package files

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"chela/internal/base/fspath"
	"chela/internal/base/texts"
	"chela/internal/core/tool"
	"chela/internal/host/sandbox"
	"chela/internal/tools/toolkit"
)

type access int

const (
	toRead access = iota
	toChange
)

// resolve is the gate for every path. It returns the real path, with no link left in it, and
// callers use only that, so what was checked is what is opened.
func (d *disk) resolve(path string, use access) (string, error) {
	const maxPathBytes = 4096
	if strings.TrimSpace(path) == "" || strings.ContainsRune(path, 0) || len(path) > maxPathBytes {
		return "", errors.New("path must name a file, in at most 4096 bytes")
	}
	resolved, err := fspath.Real(toolkit.Absolute(d.place, path))
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	holds := func(dir string) bool { return fspath.WithinResolved(dir, resolved) }
	if d.workspaceOnly && !holds(d.place.Workspace) && (use != toRead || !holds(d.place.SpillDir) && !slices.ContainsFunc(d.place.ReadDirs, holds)) {
		return "", tool.DeniedError{Reason: fmt.Errorf("%s is outside the workspace, and tools.fs.workspaceOnly is on; use a path inside %s", path, d.place.Workspace)}
	}
	want := sandbox.Read
	if use == toChange {
		want = sandbox.Write
	}
	if err := d.box.Check(resolved, want); err != nil {
		return "", tool.DeniedError{Reason: fmt.Errorf("%w. If it is needed, use exec with elevated: true, which asks the owner", err)}
	}
	return resolved, nil
}

// shown spells a real path for the model: relative to the workspace if it is inside.
func (d *disk) shown(resolved string) string {
	if workspace, err := filepath.EvalSymlinks(d.place.Workspace); err == nil {
		if rel, ok := fspath.RelWithin(workspace, resolved); ok {
			resolved = rel
		}
	}
	return filepath.ToSlash(resolved)
}

// stat explains a missing file, naming a neighbour that may have been meant.
func (d *disk) stat(resolved string) (fs.FileInfo, error) {
	info, err := os.Stat(resolved)
	if !errors.Is(err, fs.ErrNotExist) {
		return info, err
	}
	advice := "use glob to find it"
	if dir, err := d.resolve(filepath.Dir(resolved), toRead); err == nil {
		entries, _ := os.ReadDir(dir) // with no neighbours the general advice stands
		var names []string
		for _, entry := range entries {
			names = append(names, entry.Name())
		}
		if near := texts.Nearest(filepath.Base(resolved), names); near != "" {
			advice = "did you mean " + d.shown(filepath.Join(dir, near)) + "?"
		}
	}
	return nil, fmt.Errorf("%s does not exist; %s", d.shown(resolved), advice)
}

// openRegular opens nothing that could block or never end.
func openRegular(path string, flag int) (*os.File, fs.FileInfo, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, nil, err
	case info.IsDir():
		return nil, nil, fmt.Errorf("%s is a folder; name a file in it", path)
	case !info.Mode().IsRegular():
		return nil, nil, fmt.Errorf("%s is a pipe, socket or device, not a file; if you need it, use exec with a timeout", path)
	}
	file, err := openResolved(path, flag|syscall.O_NONBLOCK) // in case a pipe has just taken its place
	return file, info, err
}
