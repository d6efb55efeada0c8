package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"chela/internal/base/fspath"
	"chela/internal/config"
)

// BlockedError says that the sandbox does not allow an access.
type BlockedError struct {
	Path string
	Want Access
	Why  string // what the path is, such as "in the home folder"
	// Ask is the folder or file whose grant would allow the access. It is empty if no grant can.
	Ask    string
	hidden bool
}

func (e *BlockedError) Error() string {
	if e.hidden {
		return fmt.Sprintf("%s is blocked by the sandbox, which hides it (%s)", e.Path, e.Why)
	}
	return fmt.Sprintf("changing %s is blocked by the sandbox: it is read-only (%s)", e.Path, e.Why)
}

// Check returns a *BlockedError if a tool that runs inside this process may not access path. The path must
// come from Resolve.
func (b *Box) Check(path string, want Access) error {
	if b == nil {
		return nil
	}
	z := b.decide(path)
	if twin := b.ownersTwin(path); twin != "" {
		if other := b.decide(twin); other.access < want {
			path, z = twin, other
		}
	}
	if z.access == Write && want == Write && isGitControlFile(path) && !slices.Contains(b.policy().exceptions, z.path) {
		z = zone{access: Read, why: "one of git's own files; use a git command", final: true}
	}
	if z.access >= want {
		return nil
	}
	blocked := &BlockedError{Path: path, Want: want, Why: z.why, hidden: z.access == none}
	if !z.final && b.place.Owner {
		blocked.Ask = b.folderToAskFor(path, z)
	}
	return blocked
}

// decide returns the zone of a path, with the rules that no list of zones can hold.
func (b *Box) decide(path string) zone {
	// /proc/kcore and /proc/PID would expose this process's memory and other programs' keys.
	if rest, ok := strings.CutPrefix(path, "/proc/"); ok && (rest == "kcore" || strings.IndexAny(rest, "0123456789") == 0) || fspath.WithinFold("/dev/shm", path) {
		return zone{why: "another program's memory", final: true}
	}
	p := b.policy()
	z := p.zones.at(path)
	if entry := firstStep(p.home, path); entry != "" && len(z.path) <= len(p.home) && z.access != none && holdsSettings(entry) {
		return zone{path: filepath.Join(p.home, entry), why: whySettings} // it did not exist when the zones were made
	}
	if z.access != none && IsBackup(path) {
		return zone{why: whyBackup, final: true}
	}
	return z
}

// firstStep returns the name of the entry of dir that leads to path, or "" if path is not below dir.
func firstStep(dir, path string) string {
	if !fspath.WithinFold(dir, path) {
		return ""
	}
	name, _, _ := strings.Cut(strings.TrimLeft(filepath.ToSlash(path[len(dir):]), "/"), "/")
	return name
}

// ownersTwin returns the path in the owner's home folder that a missing path in the sandbox's home was probably
// meant to be, or "". Without this, "~/src/app" would seem not to exist, and a write would go astray.
func (b *Box) ownersTwin(path string) string {
	own, home := b.homeDir(), b.policy().home
	if !b.place.Owner || home == "" || !fspath.WithinFold(own, path) || fspath.Exists(path) {
		return ""
	}
	missing := path
	for len(filepath.Dir(missing)) > len(own) && !fspath.Exists(filepath.Dir(missing)) {
		missing = filepath.Dir(missing)
	}
	if !fspath.Exists(home + missing[len(own):]) {
		return ""
	}
	return fspath.Resolved(home + path[len(own):])
}

// folderToAskFor returns the repository or the folder that holds path, or the file alone where its folder would be
// far too much.
func (b *Box) folderToAskFor(path string, z zone) string {
	if z.soft {
		return z.path
	}
	home := b.policy().home
	tooMuch := func(dir string) bool {
		return filepath.Dir(filepath.Dir(dir)) == filepath.Dir(dir) || fspath.WithinFold(dir, home) ||
			slices.Contains([]string{filepath.Join(home, ".config"), filepath.Join(home, ".ssh"), filepath.Join(home, ".local", "share")}, dir)
	}
	dir := path
	if !isDir(path) {
		dir = filepath.Dir(path)
	}
	for above := dir; !tooMuch(above); above = filepath.Dir(above) {
		if fspath.Exists(filepath.Join(above, ".git")) {
			return above
		}
	}
	switch {
	case !tooMuch(dir):
		return dir
	case fspath.Exists(path):
		return path
	}
	return ""
}

// Grantable returns the real path that a grant of path would open, or says why there can be no such grant. "~" is the
// owner's home folder, and so is the sandbox's own.
func (b *Box) Grantable(path string, want Access) (string, error) {
	if b == nil {
		return "", errors.New("the sandbox is off, so nothing needs a grant")
	}
	if path = config.ExpandHome(path, b.place.Home); !filepath.IsAbs(path) {
		return "", fmt.Errorf("%q is not a full path; start it with / or ~/", path)
	}
	if path = filepath.Clean(path); fspath.WithinFold(b.homeDir(), path) {
		path = b.place.Home + path[len(b.homeDir()):]
	}
	resolved, err := fspath.Real(path)
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	if z := b.decide(resolved); z.final && z.access < want {
		return "", fmt.Errorf("%s cannot be granted: it is %s", resolved, z.why)
	}
	if filepath.Dir(resolved) == resolved || slices.Contains([]string{"proc", "sys", "dev"}, firstStep("/", resolved)) {
		return "", fmt.Errorf("%s cannot be granted; name a folder that holds the files", resolved)
	}
	return resolved, nil
}

// CanChange reports whether the agent could change the file or folder that this machine has at path, or make the
// path lead to another.
func (b *Box) CanChange(path string) bool {
	resolved, passed, err := trace(path, nil)
	zs := b.zones().withoutMounts()
	homes := filepath.Dir(b.ownDir()) // the agent's other runs write to the homes that this one does not
	writable := func(path string) bool { return zs.access(path) == Write || fspath.WithinFold(homes, path) }
	return err != nil || writable(resolved) || slices.ContainsFunc(passed, func(l link) bool { return writable(l.path) })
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
	host := &Box{cfg: b.cfg, settings: b.settings, exec: b.exec, agentID: b.agentID, place: b.place, access: "rw", dir: b.place.Workspace}
	host.remember()
	return host.Check(resolved, Read)
}
