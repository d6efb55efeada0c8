package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"chela/internal/base/fspath"
)

// Access is how much may be done to a path.
type Access int

// The kinds of access. Each includes those before it.
const (
	none Access = iota
	Read
	Write
)

// zone gives a real path, and all below it that no deeper zone covers, an access.
type zone struct {
	path   string
	access Access
}

// zones is a map of the file system. A zone comes after those that hold it, and what none covers is readable.
type zones []zone

func (zs zones) access(path string) Access {
	for _, z := range slices.Backward(zs) {
		if fspath.WithinFold(z.path, path) {
			return z.access
		}
	}
	return Read
}

func (zs *zones) set(path string, access Access) {
	if path, err := fspath.Real(path); err == nil && filepath.IsAbs(path) {
		zs.add(path, access)
	}
}

func (zs *zones) add(path string, access Access) {
	*zs = append(slices.DeleteFunc(*zs, func(z zone) bool { return z.path == path }), zone{path, access})
	slices.SortStableFunc(*zs, func(a, b zone) int { return len(a.path) - len(b.path) })
}

// grant grants access to path, unless the way there has a link that a confined command could have made.
func (zs *zones) grant(path string, access Access) {
	for step := path; step != filepath.Dir(step); step = filepath.Dir(step) {
		if _, err := os.Readlink(step); err == nil {
			if dir, err := fspath.Real(filepath.Dir(step)); err != nil || zs.access(dir) == Write {
				return
			}
		}
	}
	zs.set(path, access)
}

// existing leaves out the zones that hold nothing, and those that change nothing.
func (zs zones) existing() (kept zones) {
	for _, z := range zs {
		if _, err := os.Lstat(z.path); err == nil && kept.access(z.path) != z.access {
			kept = append(kept, z)
		}
	}
	return kept
}

// nestedRestrictions lists the zones that take access away inside a writable one.
func (zs zones) nestedRestrictions() (inner zones) {
	for i, z := range zs {
		if z.access != Write && zs[:i].access(z.path) == Write {
			inner = append(inner, z)
		}
	}
	return inner
}

// pinnedDirs lists the writable folders on the way to an enclosed zone. Renaming one would carry what
// is hidden to a path that the next command may read.
func (zs zones) pinnedDirs() (dirs []string) {
	for _, z := range zs.nestedRestrictions() {
		for dir := filepath.Dir(z.path); dir != filepath.Dir(dir) && zs.access(filepath.Dir(dir)) == Write; dir = filepath.Dir(dir) {
			dirs = append(dirs, dir)
		}
	}
	slices.Sort(dirs)
	return slices.Compact(dirs)
}

// mounts is the zones and the pinned folders, in the order to mount them.
func (zs zones) mounts() zones {
	all := slices.Clone(zs)
	for _, dir := range zs.pinnedDirs() {
		if !slices.ContainsFunc(zs, func(z zone) bool { return z.path == dir }) {
			all = append(all, zone{dir, Write})
		}
	}
	slices.SortStableFunc(all, func(a, b zone) int { return len(a.path) - len(b.path) })
	return all
}

// Check says why a tool that works inside this process may not use a path, which has no link left in it.
func (b *Box) Check(path string, want Access) error {
	if b == nil {
		return nil
	}
	have := b.zones().access(path)
	// These would show this process's memory, and other programs' keys.
	if rest, ok := strings.CutPrefix(path, "/proc/"); ok && (rest == "kcore" || strings.IndexAny(rest, "0123456789") == 0) {
		have = none
	}
	switch {
	case have != none && IsBackup(path):
		return fmt.Errorf("%s is blocked by the sandbox: it is a backup of chela, which holds keys", path)
	case have >= want:
		return nil
	case have == none:
		return fmt.Errorf("%s is blocked by the sandbox, which hides it", path)
	default:
		return fmt.Errorf("changing %s is blocked by the sandbox: it is outside the writable folders, such as %s", path, b.dir)
	}
}

// CheckPromptFile is Check for a file of the workspace that goes into the prompt. A link must not bring in a credential.
func (b *Box) CheckPromptFile(path string) error {
	if b == nil {
		return nil
	}
	// The usual case, a plain file, costs no survey.
	if _, err := os.Readlink(path); err != nil && len(b.settings.Hidden) == 0 {
		return nil
	}
	resolved, err := fspath.Real(path)
	if err != nil {
		return err
	}
	// The prompt is made on this machine, wherever tools work.
	host := &Box{cfg: b.cfg, settings: b.settings, place: b.place, access: "rw", dir: b.place.Workspace}
	host.zones = host.buildZones
	return host.Check(resolved, Read)
}
