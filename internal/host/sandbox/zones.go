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

// zone sets the access to a resolved path and to everything below it, except where a deeper zone applies.
type zone struct {
	path   string
	access Access
}

// zones is the access policy for the file system. Each zone comes after the zones that contain it. A
// path in no zone is readable.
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

// grant gives access to path, unless the path goes through a link that a confined command could have created.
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

// existing drops the zones whose paths do not exist, and those that have the same access as their parent.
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

// pinnedDirs lists the writable folders above a nested restriction. They must not be renamed, because that would
// move the hidden files to a path that the next command may read.
func (zs zones) pinnedDirs() (dirs []string) {
	for _, z := range zs.nestedRestrictions() {
		for dir := filepath.Dir(z.path); dir != filepath.Dir(dir) && zs.access(filepath.Dir(dir)) == Write; dir = filepath.Dir(dir) {
			dirs = append(dirs, dir)
		}
	}
	slices.Sort(dirs)
	return slices.Compact(dirs)
}

// mounts returns the zones and the pinned folders, in the order to mount them.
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

// Check returns an error if a tool that runs inside this process may not access path. The path must
// have its links resolved.
func (b *Box) Check(path string, want Access) error {
	if b == nil {
		return nil
	}
	have := b.zones().access(path)
	// /proc/kcore and /proc/PID would expose this process's memory and other programs' keys.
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

// CheckPromptFile is Check for a workspace file that goes into the prompt. It keeps a link from pulling a
// credential into the prompt.
func (b *Box) CheckPromptFile(path string) error {
	if b == nil {
		return nil
	}
	// In the usual case of a plain file, there is no need to build the zones.
	if _, err := os.Readlink(path); err != nil && len(b.settings.Hidden) == 0 {
		return nil
	}
	resolved, err := fspath.Real(path)
	if err != nil {
		return err
	}
	// The prompt is built on this machine even if tools run in a container, so the host's zones apply.
	host := &Box{cfg: b.cfg, settings: b.settings, place: b.place, access: "rw", dir: b.place.Workspace}
	host.zones = host.buildZones
	return host.Check(resolved, Read)
}
