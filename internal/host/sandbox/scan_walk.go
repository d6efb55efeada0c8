package sandbox

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"chela/internal/base/fspath"
)

// stamp tells whether a folder's entries have changed. It uses the time of the last change to the inode, which no program
// can set back. The zero stamp says nothing.
type stamp struct {
	inode   uint64
	changed int64
}

// listing is what a search remembers of a folder, so that the next one need not list it again. It never changes.
type listing struct {
	stamp      stamp
	repository bool // it has a .git or a HEAD
	names      []string
	below      []*listing // the listing of each subfolder in names
}

// listings holds the last listing of each of a few roots.
var listings struct {
	sync.Mutex
	of map[string]*listing
}

// findRepositories returns the folders under root that may be repositories. No folder is skipped for its name, because
// `git status` enters a repository in node_modules too, if the index says so.
func (s *scanner) findRepositories(root string) (dirs []string) {
	const maxRoots = 32
	if s.only != "" {
		for dir := filepath.Dir(s.only); fspath.WithinFold(root, dir) && dir != root; dir = filepath.Dir(dir) {
			dirs = append(dirs, dir)
		}
		return append(dirs, root)
	}
	listings.Lock()
	old := listings.of[root]
	listings.Unlock()
	fresh := s.search(root, old, time.Now().Add(-2*time.Second).UnixNano(), &dirs)
	listings.Lock()
	defer listings.Unlock()
	if listings.of == nil || len(listings.of) >= maxRoots {
		listings.of = map[string]*listing{}
	}
	listings.of[root] = fresh
	return dirs
}

// search adds the repositories under dir to found. A folder that changed after settled is listed again next time, since
// a second change in the same tick of the clock would leave its stamp as it is.
func (s *scanner) search(dir string, old *listing, settled int64, found *[]string) *listing {
	if writable, ok := s.Writable[dir]; ok && !writable {
		return nil
	}
	now := &listing{stamp: stampOf(dir)}
	if old != nil && old.stamp == now.stamp && now.stamp != (stamp{}) {
		now.repository, now.names = old.repository, old.names
	} else if !s.list(dir, now) || now.stamp.changed > settled {
		now.stamp = stamp{}
	}
	if now.repository {
		*found = append(*found, dir)
	}
	now.below = make([]*listing, len(now.names))
	for i, j := 0, 0; i < len(now.names); i++ {
		var before *listing
		for ; old != nil && j < len(old.names) && old.names[j] <= now.names[i]; j++ { // both lists are sorted
			if old.names[j] == now.names[i] {
				before = old.below[j]
			}
		}
		now.below[i] = s.search(relativeTo(dir, now.names[i]), before, settled, found)
	}
	return now
}

func (s *scanner) list(dir string, into *listing) (complete bool) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrPermission) && fspath.Exists(dir+"/.") { // git can use a folder that can be entered and not listed
		s.allowOwner(dir)
		entries, err = os.ReadDir(dir)
	}
	for _, entry := range entries {
		name := entry.Name()
		into.repository = into.repository || strings.EqualFold(name, ".git") || strings.EqualFold(name, "HEAD")
		if entry.IsDir() && (name != "objects" || filepath.Base(dir) != ".git") {
			into.names = append(into.names, name)
		}
	}
	return err == nil
}
