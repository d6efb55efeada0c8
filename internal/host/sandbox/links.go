package sandbox

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"chela/internal/base/fspath"
)

// link is a symbolic link. The folder that holds it is resolved.
type link struct{ path, target string }

// trace resolves an absolute path, whose end need not exist, and returns the links on the way. If translate is not
// nil, it says where on this machine each step really is.
func trace(path string, translate func(string) string) (resolved string, passed []link, err error) {
	const maxLinks = 40
	if translate == nil {
		translate = func(path string) string { return path }
	}
	if runtime.GOOS == "windows" {
		for step := path; step != filepath.Dir(step); step = filepath.Dir(step) {
			if target, err := os.Readlink(step); err == nil {
				passed = append(passed, link{filepath.Join(fspath.Resolved(filepath.Dir(step)), filepath.Base(step)), target})
			}
		}
		resolved, err = fspath.Real(path)
		return resolved, passed, err
	}
	resolved = "/"
	for rest := strings.Split(path, "/"); len(rest) > 0; {
		next := filepath.Join(resolved, rest[0])
		rest = rest[1:]
		target, err := os.Readlink(translate(next))
		if err != nil {
			resolved = next
			continue
		}
		if passed = append(passed, link{next, target}); len(passed) > maxLinks {
			return "", nil, errors.New("its symbolic links form a loop")
		}
		if rest = append(strings.Split(target, "/"), rest...); filepath.IsAbs(target) {
			resolved = "/"
		}
	}
	return translate(resolved), passed, nil
}

// links returns the links that lie in hidden folders and lead to visible ones. A backend that covers a hidden folder
// makes them again in the cover.
func (b *Box) links() (hidden []link) {
	p := b.policy()
	for _, l := range p.passed {
		// One in the real temp folder is left out, since commands have another folder there.
		if p.zones.access(l.path) == none && b.translateTemp(l.path) == l.path && !slices.Contains(hidden, l) {
			hidden = append(hidden, l)
		}
	}
	return hidden
}

// Resolve returns the real path of the file that a confined command would reach at an absolute path.
func (b *Box) Resolve(path string) (string, error) {
	if b == nil {
		return fspath.Real(path)
	}
	if fspath.WithinFold(b.ownDir(), path) {
		b.makeFolders()
	}
	resolved, _, err := trace(path, b.translateTemp)
	return resolved, err
}
