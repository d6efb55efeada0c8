package sandbox

import (
	"cmp"
	_ "embed" // the list of credentials
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"chela/internal/base/fspath"
)

// credentials lists where, in a home folder, programs keep their keys.
//
//go:embed credentials.txt
var credentials string

// buildZones computes the zones of this run. If two zones have the same path, the later one wins.
func (b *Box) buildZones() (zs zones) {
	if b.engine != "" {
		zs.set(filepath.VolumeName(b.dir)+string(filepath.Separator), none)
	} else {
		for _, dir := range b.tempDirs() {
			zs.grant(dir, Write)
		}
	}
	zs.grant(b.place.Workspace, map[string]Access{"rw": Write, "ro": Read, "none": none}[b.access])
	zs.grant(b.dir, Write)
	for _, dir := range b.settings.Writable {
		zs.grant(dir, Write)
	}
	if b.engine == "" {
		for _, c := range b.caches() {
			zs.grant(c.dir, Write)
		}
	}
	for _, path := range b.secretPaths() {
		zs.set(path, none)
	}
	zs.hideCredentials(b.place.Home)

	inState := func(path string) bool {
		return slices.ContainsFunc([]string{b.cfg.Paths.State, filepath.Join(b.place.Home, ".openclaw")}, func(dir string) bool {
			dir, err := fspath.Real(dir)
			return err == nil && dir != path && fspath.WithinFold(dir, path)
		})
	}
	allowRead := func(path string, configured bool) {
		// A skill's folder may be a link that anyone created, so it must not expose a credential.
		resolved, err := fspath.Real(path)
		if err == nil && zs.access(resolved) == none && (configured || inState(resolved) || b.onlyUnmounted(zs, resolved)) {
			zs.grant(path, Read)
		}
	}
	for _, dir := range append([]string{b.place.SpillDir}, b.place.ReadDirs...) {
		allowRead(dir, false)
	}
	for _, path := range b.settings.Readable {
		allowRead(path, true)
	}
	zs.hideCopiesOfState(b.cfg.Paths.State)
	for _, path := range slices.Concat(b.settings.Hidden, b.place.Hidden) {
		zs.set(path, none)
	}
	return zs
}

// onlyUnmounted reports whether a container cannot see path only because it is not mounted, and not
// because it is secret.
func (b *Box) onlyUnmounted(zs zones, path string) bool {
	secret := func(z zone) bool {
		return z.path != b.place.Workspace && z.access == none && fspath.WithinFold(z.path, path)
	}
	return b.engine != "" && len(zs) > 0 && !slices.ContainsFunc(zs[1:], secret)
}

func (b *Box) tempDirs() []string {
	env := b.cfg.Env
	if runtime.GOOS == "windows" {
		return []string{env["TEMP"], env["TMP"]}
	}
	return []string{"/tmp", "/var/tmp", "/dev/shm", env["TMPDIR"]}
}

// cache is a folder that builds write to. Its hints are the command words and file names that suggest
// a command needs it.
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
	for _, file := range b.cfg.Files {
		paths = append(paths, file+".bak")
	}
	return paths
}

func (zs *zones) hideCredentials(home string) {
	home, err := fspath.Real(home)
	if err != nil || !filepath.IsAbs(home) {
		return
	}
	for line := range strings.Lines(credentials) {
		// Most of these paths do not exist, and resolving them all would be the sandbox's main cost.
		path := filepath.Join(home, strings.TrimSpace(line))
		if _, err := os.Lstat(path); err == nil {
			zs.set(path, none)
		} else {
			zs.add(path, none)
		}
	}
}
