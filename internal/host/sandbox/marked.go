package sandbox

import (
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"chela/internal/base/fspath"
)

// This file keeps apart what runs leave behind once they hold untrusted text. A program or a start-up setting in the
// usual home would later run with the network open, so they have a home of their own, and only read the usual one.

const (
	usualHomeName  = "home"
	markedHomeName = "marked-home"
	whyUsualHome   = "the sandbox's home from before untrusted text; to change a folder of it, copy that to a new name in ~"
)

// isMarked reports whether the run has the home of marked runs. A guest's chat has one home, which the owner never uses.
func (b *Box) isMarked() bool { return b.place.Untrusted && b.place.Owner }

func (b *Box) usualHome() string  { return filepath.Join(b.ownDir(), usualHomeName) }
func (b *Box) markedHome() string { return filepath.Join(b.ownDir(), markedHomeName) }

// homes returns the homes whose programs the run can use, its own first.
func (b *Box) homes() []string {
	if b.isMarked() {
		return []string{b.markedHome(), b.usualHome()}
	}
	return []string{b.usualHome()}
}

// InstalledWhileMarked reports whether a program is missing from this run's PATH because a marked run installed it.
func (b *Box) InstalledWhileMarked(name string) bool {
	return b != nil && !b.isMarked() && filepath.Base(name) == name && fspath.FindProgram(programFolders(b.markedHome()), name) != ""
}

// inheritance is what the marked home takes over from the usual one. Small files are copied, so that they can be
// changed, and the rest is linked. Caches are left out, since programs need to write to them.
type inheritance struct {
	from    *os.Root // commands can put links anywhere in that home
	written map[string]string
	files   map[string]string
	links   []string
}

func (b *Box) inherit() (in inheritance) {
	if !b.isMarked() {
		return in
	}
	from, err := os.OpenRoot(b.usualHome())
	if err != nil {
		return in
	}
	defer from.Close()
	in = inheritance{from: from, written: readWritten(b.usualHome()), files: map[string]string{}}
	in.folder(".")
	for _, lib := range ownersSitePackages(b.usualHome()) {
		in.files[sitePackagesFile(lib, "unmarked.pth")] = "import site; site.addsitedir(" + pythonString(lib) + ")\n"
	}
	return in
}

func pythonString(text string) string {
	return "'" + strings.NewReplacer(`\`, `\\`, "'", `\'`, "\n", `\n`).Replace(text) + "'"
}

func (in *inheritance) folder(dir string) {
	const maxEntries = 300
	entries, _ := fs.ReadDir(in.from.FS(), dir) // what cannot be listed is not taken over
	for _, entry := range entries {
		switch name := path.Join(dir, entry.Name()); {
		case len(in.files)+len(in.links) >= maxEntries:
			return
		case entry.Type().IsRegular():
			in.file(name)
		case !entry.IsDir(), name == "go":
		case slices.Contains(words(".cache .cargo .config .gradle .m2"), name), strings.HasPrefix(name, ".config/") && strings.Count(name, "/") < 3:
			in.folder(name)
		case dir == "." && name != ".local" && (name[0] != '.' || in.has(name+"/bin")) && !holdsOnlyLinks(in.from, name),
			slices.Contains(words(".cache/ms-playwright .cache/puppeteer .cache/Cypress"), name): // browsers, which no registry has
			in.links = append(in.links, name)
		}
	}
}

func (in *inheritance) has(name string) bool {
	_, err := in.from.Lstat(name)
	return err == nil
}

func (in *inheritance) file(name string) {
	const maxCopied = 64 << 10
	file, err := in.from.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return
	}
	defer file.Close()
	info, err := file.Stat()
	switch {
	case err != nil || !info.Mode().IsRegular() || strings.HasPrefix(name, ".cargo/.") || strings.HasPrefix(name, ".cache/"):
	case info.Size() > maxCopied || info.Mode()&0o100 != 0:
		in.links = append(in.links, name)
	default:
		// A copy of the owner's settings is left out unless the agent has changed it, since the original may be newer.
		if data, err := io.ReadAll(io.LimitReader(file, maxCopied)); err == nil && in.written[name] != digestOf(string(data)) {
			in.files[name] = string(data)
		}
	}
}

// linkInherited makes the links to the usual home, and removes those that are no longer wanted. The owner's own folders
// come first, where the names meet.
func (b *Box) linkInherited(home *os.Root, names []string) {
	for alias := range b.policy().aliases {
		names = slices.DeleteFunc(names, func(name string) bool { return name == alias || strings.HasPrefix(alias, name+"/") })
	}
	for _, name := range entryNames(home.Name()) {
		if target, _ := home.Readlink(name); target == filepath.Join(b.usualHome(), name) && !slices.Contains(names, name) {
			_ = home.Remove(name) // if it stays, it opens nothing that is not visible anyway
		}
	}
	for _, name := range names {
		if _, err := home.Lstat(name); err != nil {
			putLink(home, name, filepath.Join(b.usualHome(), name))
		}
	}
}
