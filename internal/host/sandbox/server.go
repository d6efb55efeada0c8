package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"sync"
)

const whySealed = "git's own folder, which a command that starts a server cannot change; run git in a command of its own"

// ForServer returns a sandbox in which the repositories that exist now are read-only. It is for a program that runs for
// hours beside the owner. A Watch cannot tell who changed a git setting or a hook, so it would disarm the owner's own
// wherever the program could have made them.
func (b *Box) ForServer() *Box {
	const maxSealed = 50
	if b == nil || b.Enforcement().Level == LevelLandlock { // that cannot close a folder inside an open one
		return b
	}
	server := *b
	server.policy = sync.OnceValue(func() *policy {
		p, s := *b.policy(), &scanner{baseline: b.newBaseline()}
		dirs := slices.Clone(p.repositories)
		for _, root := range b.WritableFolders() {
			dirs = append(dirs, slices.DeleteFunc(s.findRepositories(root), func(dir string) bool { return filepath.Base(dir) != ".git" })...)
		}
		slices.SortStableFunc(dirs, func(a, b string) int { return len(a) - len(b) })
		p.zones = slices.Clone(p.zones)
		for _, dir := range dirs[:min(len(dirs), maxSealed)] {
			p.zones.put(zone{path: filepath.Clean(dir), access: Read, why: whySealed, final: true})
		}
		return &p
	})
	return &server
}

// holdSealed notes which folder each read-only repository is, and keeps it open, so that no other folder can get its
// inode's number.
func (w *Watch) holdSealed(zs zones) {
	w.base.Sealed = map[string]uint64{}
	for _, z := range zs {
		if z.why != whySealed {
			continue
		}
		if dir, err := os.OpenRoot(z.path); err == nil {
			w.held = append(w.held, dir)
		}
		w.base.Sealed[z.path] = stampOf(z.path).inode
	}
}

// checkSealed stops counting a repository as read-only once another folder has taken its place, which no mount covers.
func (base *baseline) checkSealed() {
	for path, inode := range base.Sealed {
		if now := stampOf(path).inode; now != inode || now == 0 {
			delete(base.Sealed, path)
			if delete(base.Writable, path); slices.Contains(base.Roots, path) {
				base.Writable[path] = true
			}
		}
	}
}
