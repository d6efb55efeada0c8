package sandbox

import (
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"chela/internal/base/fspath"
)

// tempLife is how long a temp file, or a guest's home, is kept after its last change.
const tempLife = 10 * 24 * time.Hour

// usualTempDirs are where programs expect to put temp files. Commands find the private temp folder there.
func usualTempDirs() []string { return []string{"/tmp", "/var/tmp"} }

const tempPrefix = "tmp-"

// PrivateTemp returns the real path of the private temp folder, or "" if the sandbox is off. Each conversation has its
// own, which it keeps when it is marked, so nothing there passes from a marked one to one that is not.
func (b *Box) PrivateTemp() string {
	if b == nil {
		return ""
	}
	return filepath.Join(b.ownDir(), tempPrefix+digestOf(b.place.Conversation)[:12])
}

// movesTemp reports whether commands find the private temp folder at the usual paths.
func (b *Box) movesTemp() bool { return b.engine != "" || b.remaps() }

// tempZones returns the zones that show the private temp folder at the usual paths, except where the owner has
// opened the real one.
func (b *Box) tempZones() (zs zones) {
	for _, dir := range usualTempDirs() {
		if b.zones().access(dir) == none && b.movesTemp() && (b.engine != "" || isDir(dir) && fspath.Resolved(dir) == dir) {
			zs = append(zs, zone{path: dir, access: Write, source: b.PrivateTemp(), why: whyTemp})
		}
	}
	return zs
}

// translateTemp returns where a path that a command uses is on this machine.
func (b *Box) translateTemp(path string) string {
	for _, dir := range usualTempDirs() {
		if !fspath.WithinFold(dir, path) {
			continue
		}
		if z := b.zones().at(path); z.access == none && len(z.path) <= len(dir) && b.movesTemp() {
			return b.PrivateTemp() + path[len(dir):]
		}
	}
	return path
}

// removeOldFiles deletes, at most once a day, the temp files and the guests' homes that have not been used for long.
func (b *Box) removeOldFiles() {
	_ = os.MkdirAll(b.ownDir(), 0o700) // if this fails, so does the next step
	stamp := filepath.Join(b.ownDir(), "tidied")
	if info, err := os.Stat(stamp); err == nil && time.Since(info.ModTime()) < 24*time.Hour || os.WriteFile(stamp, []byte("\n"), 0o600) != nil {
		return
	}
	removeOldEntries(b.PrivateTemp(), "*")
	removeOldEntries(b.ownDir(), tempPrefix+"*")
	removeOldEntries(b.ownDir(), relayPrefix+"*")
	removeOldEntries(filepath.Dir(b.ownDir()), guestPrefix+"*")
}

func removeOldEntries(dir, pattern string) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return
	}
	defer root.Close()
	names, _ := fs.Glob(root.FS(), pattern) // the pattern is valid
	for _, name := range names {
		var dirs []string
		used := false
		_ = fs.WalkDir(root.FS(), name, func(path string, entry fs.DirEntry, err error) error { // what cannot be read counts as old
			if err == nil {
				if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) < tempLife {
					used = true
					return fs.SkipAll
				}
				if entry.IsDir() {
					dirs = append(dirs, path)
				}
			}
			return nil
		})
		if !used {
			for _, dir := range dirs {
				_ = root.Chmod(dir, 0o700) // Go's module cache is read-only
			}
			_ = root.RemoveAll(name) // if this fails, it is tried again tomorrow
		}
	}
}
