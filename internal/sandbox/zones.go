package sandbox

import (
	"cmp"
	_ "embed" // the list of credentials
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"chela/internal/tools/toolkit"
)

// credentials lists where, in a home folder, programs keep their keys.
//
//go:embed credentials.txt
var credentials string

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

func within(dir, path string) bool {
	if runtime.GOOS != "linux" { // the usual file systems there ignore letter case
		dir, path = strings.ToLower(dir), strings.ToLower(path)
	}
	rest, ok := strings.CutPrefix(path, dir)
	return ok && (rest == "" || os.IsPathSeparator(rest[0]) || os.IsPathSeparator(dir[len(dir)-1]))
}

func (zs zones) access(path string) Access {
	for _, z := range slices.Backward(zs) {
		if within(z.path, path) {
			return z.access
		}
	}
	return Read
}

func (zs *zones) set(path string, access Access) {
	if path, err := toolkit.RealPath(path); err == nil && filepath.IsAbs(path) {
		zs.add(path, access)
	}
}

func (zs *zones) add(path string, access Access) {
	*zs = append(slices.DeleteFunc(*zs, func(z zone) bool { return z.path == path }), zone{path, access})
	slices.SortStableFunc(*zs, func(a, b zone) int { return len(a.path) - len(b.path) })
}

// open grants access to path, unless the way there has a link that a confined command could have made.
func (zs *zones) open(path string, access Access) {
	for step := path; step != filepath.Dir(step); step = filepath.Dir(step) {
		if _, err := os.Readlink(step); err == nil {
			if dir, err := toolkit.RealPath(filepath.Dir(step)); err != nil || zs.access(dir) == Write {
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

// enclosed lists the zones that take access away inside a writable one.
func (zs zones) enclosed() (inner zones) {
	for i, z := range zs {
		if z.access != Write && zs[:i].access(z.path) == Write {
			inner = append(inner, z)
		}
	}
	return inner
}

// pinned lists the writable folders on the way to an enclosed zone. Renaming one would carry what
// is hidden to a path that the next command may read.
func (zs zones) pinned() (dirs []string) {
	for _, z := range zs.enclosed() {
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
	for _, dir := range zs.pinned() {
		if !slices.ContainsFunc(zs, func(z zone) bool { return z.path == dir }) {
			all = append(all, zone{dir, Write})
		}
	}
	slices.SortStableFunc(all, func(a, b zone) int { return len(a.path) - len(b.path) })
	return all
}

// survey draws the map. Of two zones with one path, the later holds.
func (b *Box) survey() (zs zones) {
	if b.engine != "" {
		zs.set(filepath.VolumeName(b.dir)+string(filepath.Separator), none)
	} else {
		for _, dir := range b.tempDirs() {
			zs.open(dir, Write)
		}
	}
	zs.open(b.place.Workspace, map[string]Access{"rw": Write, "ro": Read, "none": none}[b.access])
	zs.open(b.dir, Write)
	for _, dir := range b.settings.Writable {
		zs.open(dir, Write)
	}
	if b.engine == "" {
		for _, c := range b.caches() {
			zs.open(c.dir, Write)
		}
	}
	for _, path := range b.secretPaths() {
		zs.set(path, none)
	}
	zs.hideCredentials(b.place.Home)

	inState := func(path string) bool {
		return slices.ContainsFunc([]string{b.cfg.Paths.State, filepath.Join(b.place.Home, ".openclaw")}, func(dir string) bool {
			dir, err := toolkit.RealPath(dir)
			return err == nil && dir != path && within(dir, path)
		})
	}
	reveal := func(path string, vouched bool) {
		// A skill's folder comes from links that anyone may have made, so it opens no credential.
		resolved, err := toolkit.RealPath(path)
		if err == nil && zs.access(resolved) == none && (vouched || inState(resolved) || b.onlyUnmounted(zs, resolved)) {
			zs.open(path, Read)
		}
	}
	for _, dir := range append([]string{b.place.SpillDir}, b.place.ReadDirs...) {
		reveal(dir, false)
	}
	for _, path := range b.settings.Readable {
		reveal(path, true)
	}
	for _, path := range b.settings.Hidden {
		zs.set(path, none)
	}
	return zs
}

// onlyUnmounted reports whether a path is out of a container's sight only because nothing mounts it.
func (b *Box) onlyUnmounted(zs zones, path string) bool {
	secret := func(z zone) bool { return z.path != b.place.Workspace && z.access == none && within(z.path, path) }
	return b.engine != "" && len(zs) > 0 && !slices.ContainsFunc(zs[1:], secret)
}

func (b *Box) tempDirs() []string {
	env := b.cfg.Env
	if runtime.GOOS == "windows" {
		return []string{env["TEMP"], env["TMP"]}
	}
	return []string{"/tmp", "/var/tmp", "/dev/shm", env["TMPDIR"]}
}

// cache is a folder that builds write to. Its hints are the words of a command, and the files beside it, that show a need for it.
type cache struct{ dir, hints string }

func (b *Box) caches() []cache {
	env := b.cfg.Env
	home := func(rel string) string {
		if b.place.Home == "" {
			return ""
		}
		return filepath.Join(b.place.Home, rel)
	}
	goPath, _, _ := strings.Cut(cmp.Or(env["GOPATH"], home("go")), string(os.PathListSeparator))
	const golang, node, rust = " go go.mod", " npm npx package.json", " cargo Cargo.toml"
	all := []cache{
		{cmp.Or(env["XDG_CACHE_HOME"], home(".cache")), "cache CACHE make pip uv pyproject.toml" + golang + node + rust}, {home("Library/Caches"), ""},
		{env["GOCACHE"], golang}, {env["GOMODCACHE"], golang}, {filepath.Join(goPath, "pkg"), golang},
		{home(".npm"), node}, {home(".cargo/registry"), rust}, {home(".cargo/git"), rust},
		{home(".m2/repository"), "mvn pom.xml"}, {home(".gradle/caches"), ""},
	}
	return slices.DeleteFunc(all, func(c cache) bool { return !filepath.IsAbs(c.dir) })
}

func (b *Box) secretPaths() []string {
	paths := append([]string{b.cfg.Paths.State, "/etc/shadow", "/etc/gshadow", "/etc/ssl/private"}, b.cfg.Files...)
	if config := b.cfg.Paths.Config; config != "" {
		siblings, _ := os.ReadDir(filepath.Dir(config)) // the copies that an edit leaves
		for _, entry := range siblings {
			if strings.HasPrefix(entry.Name(), filepath.Base(config)) {
				paths = append(paths, filepath.Join(filepath.Dir(config), entry.Name()))
			}
		}
	}
	for _, dir := range []string{b.place.Home, b.place.Workspace} { // where `chela backup` is most often run
		backups, _ := fs.Glob(os.DirFS(dir), "chela-backup-*.zip")
		for _, name := range backups {
			paths = append(paths, filepath.Join(dir, name))
		}
	}
	return paths
}

func (zs *zones) hideCredentials(home string) {
	home, err := toolkit.RealPath(home)
	if err != nil || !filepath.IsAbs(home) {
		return
	}
	for line := range strings.Lines(credentials) {
		// Most are absent, and resolving each would be most of what the sandbox costs.
		path := filepath.Join(home, strings.TrimSpace(line))
		if _, err := os.Lstat(path); err == nil {
			zs.set(path, none)
		} else {
			zs.add(path, none)
		}
	}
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
	case have >= want:
		return nil
	case have == none:
		return fmt.Errorf("%s is blocked by the sandbox, which hides it", path)
	default:
		return fmt.Errorf("changing %s is blocked by the sandbox: it is outside the writable folders, such as %s", path, b.dir)
	}
}

// Readable is Check for a file of the workspace that goes into the prompt. A link must not bring in a credential.
func (b *Box) Readable(path string) error {
	if b == nil {
		return nil
	}
	// The usual case, a plain file, costs no survey.
	if _, err := os.Readlink(path); err != nil && len(b.settings.Hidden) == 0 {
		return nil
	}
	resolved, err := toolkit.RealPath(path)
	if err != nil {
		return err
	}
	// The prompt is made on this machine, wherever tools work.
	host := &Box{cfg: b.cfg, settings: b.settings, place: b.place, access: "rw", dir: b.place.Workspace}
	host.zones = host.survey
	return host.Check(resolved, Read)
}
