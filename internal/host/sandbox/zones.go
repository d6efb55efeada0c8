package sandbox

import (
	"os"
	"path/filepath"
	"slices"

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

func (a Access) String() string { return [...]string{"hidden", "read", "write"}[a] }

// zone sets the access to a resolved path and to everything below it, except where a deeper zone applies.
type zone struct {
	path   string
	access Access
	why    string // the reason, as people and models are told it
	source string // if set, commands find this folder at path
	// soft marks a read-only zone that only a mount enforces well. Without mounts, a Watch undoes changes to it.
	soft   bool
	final  bool // no grant opens it
	linked bool // it has a link in the sandbox's home, if it lies in the owner's
}

// zones is the access policy for the file system. Each zone comes after the zones that contain it. A
// path in no zone is readable.
type zones []zone

// at returns the zone that decides the access to path.
func (zs zones) at(path string) zone {
	for _, z := range slices.Backward(zs) {
		if fspath.WithinFold(z.path, path) {
			return z
		}
	}
	return zone{access: Read, why: "part of the system"}
}

func (zs zones) access(path string) Access { return zs.at(path).access }

// put adds a zone whose path is resolved. It replaces any zone with the same path.
func (zs *zones) put(z zone) {
	*zs = slices.DeleteFunc(*zs, func(old zone) bool { return old.path == z.path })
	at, _ := slices.BinarySearchFunc(*zs, len(z.path)+1, func(old zone, size int) int { return len(old.path) - size })
	*zs = slices.Insert(*zs, at, z)
}

// resolveAndPut is put for a path that may have links in it.
func (zs *zones) resolveAndPut(z zone) {
	if path, err := fspath.Real(z.path); err == nil && filepath.IsAbs(path) {
		z.path = path
		zs.put(z)
	}
}

func (zs *zones) set(path string, access Access) { zs.resolveAndPut(zone{path: path, access: access}) }

// existing drops the zones whose paths do not exist, and those that add nothing to their parent.
func (zs zones) existing() (kept zones) {
	for _, z := range zs {
		if parent := kept.at(z.path); z.source != "" || (parent.access != z.access || parent.source != "") && fspath.Exists(z.path) {
			kept = append(kept, z)
		}
	}
	return kept
}

// withoutMounts returns the zones for a backend that cannot mount.
func (zs zones) withoutMounts() (kept zones) {
	for _, z := range zs {
		if z.source != "" {
			z.source, z.access = "", none
		}
		if !z.soft {
			kept = append(kept, z)
		}
	}
	return kept
}

// writableInPlace reports whether commands can change the very folder that this machine has at path.
func (zs zones) writableInPlace(path string) bool {
	z := zs.at(path)
	return z.access == Write && z.source == ""
}

// nestedRestrictions lists the zones that take access away inside a writable one.
func (zs zones) nestedRestrictions() (inner zones) {
	for i, z := range zs {
		if z.access != Write && zs[:i].writableInPlace(z.path) {
			inner = append(inner, z)
		}
	}
	return inner
}

// pinnedDirs lists the writable folders above a nested restriction. They must not be renamed, because that would
// move the hidden files to a path that the next command may read.
func (zs zones) pinnedDirs() (dirs []string) {
	for _, z := range zs.nestedRestrictions() {
		for dir := filepath.Dir(z.path); dir != filepath.Dir(dir) && zs.writableInPlace(filepath.Dir(dir)); dir = filepath.Dir(dir) {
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
			all.put(zone{path: dir, access: Write})
		}
	}
	return all
}

// entryNames lists a folder. One that cannot be listed counts as empty.
func entryNames(dir string) (names []string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}
