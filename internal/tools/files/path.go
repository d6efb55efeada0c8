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

// resolve checks that the run may use a path, and returns the real path with all links resolved. Every path goes
// through it. Callers use only the result, so the path that is opened is the path that was checked.
func (fsys *fileSystem) resolve(path string, use sandbox.Access) (string, error) {
	const maxPathBytes = 4096
	if strings.TrimSpace(path) == "" || strings.ContainsRune(path, 0) || len(path) > maxPathBytes {
		return "", errors.New("path must name a file, in at most 4096 bytes")
	}
	resolved, err := fsys.box.Resolve(toolkit.Absolute(fsys.place, path))
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	holds := func(dir string) bool { return fspath.WithinResolved(dir, resolved) }
	if fsys.workspaceOnly && !holds(fsys.place.Workspace) && !holds(fsys.place.HomeWorkspace) && (use != sandbox.Read || !holds(fsys.place.SpillDir) && !slices.ContainsFunc(fsys.place.ReadDirs, holds)) {
		return "", tool.DeniedError{Reason: fmt.Errorf("%s is outside the workspace, and tools.fs.workspaceOnly is on; use a path inside %s", path, fsys.place.Workspace)}
	}
	if err := fsys.box.Check(resolved, use); err != nil {
		return "", tool.DeniedError{Reason: fmt.Errorf("%w. If it is needed, use exec with elevated: true, which asks the owner", err)}
	}
	return resolved, nil
}

// displayPath formats a real path for the model. A path inside the workspace is made relative to it.
func (fsys *fileSystem) displayPath(resolved string) string {
	if workspace, err := filepath.EvalSymlinks(fsys.place.Workspace); err == nil {
		if rel, ok := fspath.RelWithin(workspace, resolved); ok {
			resolved = rel
		}
	}
	return filepath.ToSlash(resolved)
}

// stat is like os.Stat, but for a missing file its error suggests a similar name in the same folder.
func (fsys *fileSystem) stat(resolved string) (fs.FileInfo, error) {
	info, err := os.Stat(resolved)
	if !errors.Is(err, fs.ErrNotExist) {
		return info, err
	}
	advice := "use glob to find it"
	if dir, err := fsys.resolve(filepath.Dir(resolved), sandbox.Read); err == nil {
		entries, _ := os.ReadDir(dir) // if the folder cannot be listed, the general advice is used
		var names []string
		for _, entry := range entries {
			names = append(names, entry.Name())
		}
		if near := texts.Nearest(filepath.Base(resolved), names); near != "" {
			advice = "did you mean " + fsys.displayPath(filepath.Join(dir, near)) + "?"
		}
	}
	return nil, fmt.Errorf("%s does not exist; %s", fsys.displayPath(resolved), advice)
}

// openRegular opens a regular file. It refuses pipes, sockets and devices, which could block or never end.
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
	file, err := openResolved(path, flag|syscall.O_NONBLOCK) // in case the file has just been replaced by a pipe
	return file, info, err
}
