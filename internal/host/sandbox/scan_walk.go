package sandbox

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"chela/internal/base/folderwatch"
	"chela/internal/base/fspath"
)

// stamp tells whether a folder's entries have changed. It uses the time of the last change to the inode, which no program
// can set back. The zero stamp says nothing.
type stamp struct {
	inode   uint64
	changed int64
}

// watchedFrom is the number of folders from which a tree is watched. A smaller one is searched in under a millisecond.
const watchedFrom = 200

// listing is what a search remembers of a folder, so that the next one need not list it again.
type listing struct {
	parent     *listing
	stamp      stamp
	repository bool // it has a .git or a HEAD
	names      []string
	below      []*listing // the listing of each subfolder in names
	watch      int
	// quiet says that this folder and all below it are watched, and that none has changed since found was made.
	quiet     bool
	forgotten bool     // forget has been called since the last search here
	found     []string // the folders here and below that may be repositories
}

// folderTree is the listing of one root.
type folderTree struct {
	mu      sync.Mutex
	top     listing
	watcher *folderwatch.Watcher
	watched map[int]*listing
	dropped bool // it is no longer kept, so it gets no watcher

	// These belong to the search in progress.
	settled int64 // a folder that changed after this time may change again in the same tick, and keep its stamp
	all     bool  // no folder counts as quiet
	visited int
}

// folderTrees holds the trees of a few roots.
var folderTrees struct {
	sync.Mutex
	of map[string]*folderTree
}

func treeOf(root string) *folderTree {
	const maxRoots = 32
	folderTrees.Lock()
	defer folderTrees.Unlock()
	if tree := folderTrees.of[root]; tree != nil {
		return tree
	}
	if folderTrees.of == nil {
		folderTrees.of = map[string]*folderTree{}
	}
	for other, tree := range folderTrees.of {
		if len(folderTrees.of) < maxRoots {
			break
		}
		delete(folderTrees.of, other)
		tree.mu.Lock()
		tree.watcher.Close()
		tree.watcher, tree.dropped = nil, true
		tree.mu.Unlock()
	}
	folderTrees.of[root] = &folderTree{watched: map[int]*listing{}}
	return folderTrees.of[root]
}

// findRepositories returns the folders under root that may be repositories. No folder is skipped for its name, because
// `git status` enters a repository in node_modules too, if the index says so.
func (s *scanner) findRepositories(root string) (dirs []string) {
	if s.only != "" {
		for dir := filepath.Dir(s.only); fspath.WithinFold(root, dir) && dir != root; dir = filepath.Dir(dir) {
			dirs = append(dirs, dir)
		}
		return append(dirs, root)
	}
	t := treeOf(root)
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.watcher == nil && t.visited >= watchedFrom && !t.dropped {
		t.watcher = folderwatch.New(folderwatch.Names)
	}
	changed, all := t.watcher.Changed()
	for id := range changed {
		for l := t.watched[id]; l != nil; l = l.parent {
			l.quiet = false
		}
		delete(t.watched, id)
	}
	t.settled, t.all, t.visited = time.Now().Add(-2*time.Second).UnixNano(), all, 0
	s.search(t, root, &t.top)
	// What is remembered may include folders that only another run can change.
	return slices.DeleteFunc(slices.Clone(t.top.found), func(dir string) bool { return !s.canChange(dir) })
}

// search brings the listing of a folder up to date, and those below it that are not quiet.
func (s *scanner) search(t *folderTree, dir string, l *listing) {
	if writable, ok := s.Writable[dir]; ok && !writable {
		l.forget()
		return
	}
	t.visited++
	if l.watch = t.watcher.Watch(dir, l.watch); l.watch != 0 { // first, so that no change falls between the look and the watch
		t.watched[l.watch] = l
	}
	now, complete := stampOf(dir), true
	changed := now != l.stamp || now == stamp{}
	if changed {
		if complete = s.list(dir, l); !complete || now.changed > t.settled {
			now = stamp{}
		}
	}
	l.stamp, l.quiet, l.found, l.forgotten = now, complete && l.watch != 0, nil, false
	if l.repository {
		l.found = append(l.found, dir)
	}
	for i, below := range l.below {
		// A folder that another has replaced may have had no event of its own yet, so the change above it counts.
		if !below.quiet || changed || t.all {
			s.search(t, relativeTo(dir, l.names[i]), below)
		}
		l.quiet, l.found = l.quiet && below.quiet, append(l.found, below.found...)
	}
}

// forget makes the next search that enters a folder check all that is below it. It is for a folder that this search
// passes over, and whose changes it may therefore have missed.
func (l *listing) forget() {
	if !l.forgotten {
		for _, below := range l.below {
			below.forget()
		}
	}
	l.quiet, l.found, l.forgotten = false, nil, true
}

func (s *scanner) list(dir string, l *listing) (complete bool) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrPermission) && fspath.Exists(dir+"/.") { // git can use a folder that can be entered and not listed
		s.allowOwner(dir)
		entries, err = os.ReadDir(dir)
	}
	names, below := l.names, l.below
	l.repository, l.names, l.below = false, nil, nil
	for _, entry := range entries {
		name := entry.Name()
		l.repository = l.repository || strings.EqualFold(name, ".git") || strings.EqualFold(name, "HEAD")
		if !entry.IsDir() || name == "objects" && filepath.Base(dir) == ".git" {
			continue
		}
		if i, known := slices.BinarySearch(names, name); known {
			l.below = append(l.below, below[i])
		} else {
			l.below = append(l.below, &listing{parent: l})
		}
		l.names = append(l.names, name)
	}
	return err == nil
}
