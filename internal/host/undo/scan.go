package undo

import (
	"errors"
	"io/fs"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// folder is a listing, with what a scan needs to know to pass over it.
type folder struct {
	listing listing
	summary
	watch int // the id of its watch, or 0
}

// summary describes the entries of a folder.
type summary struct {
	subfolders []string
	entries    int
	copied     int64 // the bytes that have a copy
	backlog    bool  // a file lacks a copy, though it is small enough
	quiet      bool  // any change to its entries causes an event
}

func summarize(entries []entry, limits Limits) summary {
	s := summary{entries: len(entries), quiet: true}
	for i := range entries {
		switch e := &entries[i]; {
		case e.kind == kindFolder:
			s.subfolders = append(s.subfolders, e.name)
		case e.hasCopy():
			s.copied += e.size
		case e.hasContent() && e.size <= limits.FileBytes:
			s.backlog = true
		}
		// A hard link may be written from another folder, and another run may see what is hidden from this one.
		s.quiet = s.quiet && !entries[i].linked && entries[i].kind != kindHidden
	}
	return s
}

// visit is a scan's look at one folder.
type visit struct {
	path    string
	created bool // the last scan saw that there was no folder here
	old     listing
	*folder

	// These are set only if the folder differs from its listing, or has files to copy.
	differs bool
	self    state
	list    []entry
	unread  []int // the indexes in list of the files that are new or may have changed
}

// scan is one pass over a tree, which reads metadata only.
type scan struct {
	*tree
	Rules
	stateDir string
	fill     bool // also visit the folders that have a backlog

	changed map[int]bool
	all     bool
	linked  atomic.Bool // a file with several hard links has changed
}

// walk visits the tree level by level, so that a tree which is over the budget loses its deepest folders. It returns
// the visits, parents first, and the folders that it did not reach.
func (s *scan) walk(limit budget) (visits []*visit, unreached []string) {
	deadline := time.Now().Add(limit.walk)
	entries := 0
	for queue := []*visit{{path: s.root}}; len(queue) > 0; {
		if entries > limit.entries || time.Now().After(deadline) {
			for _, v := range queue {
				unreached = append(unreached, v.path)
			}
			break
		}
		const batchSize = 256
		batch := queue[:min(len(queue), batchSize)]
		queue = queue[len(batch):]
		s.visitAll(batch)
		for _, v := range batch {
			if entries > limit.entries {
				unreached = append(unreached, v.path)
				continue
			}
			visits, entries = append(visits, v), entries+v.entries
			queue = v.appendSubfolders(queue)
		}
	}
	return visits, unreached
}

// hasBaseline reports whether the last scan knew what was in the folder.
func (v *visit) hasBaseline() bool { return v.created || v.old.self().kind == kindFolder }

func (v *visit) appendSubfolders(queue []*visit) []*visit {
	var before map[string]kind
	if v.differs && len(v.subfolders) > 0 && v.hasBaseline() {
		before = map[string]kind{}
		for _, e := range v.old.entries(nil) {
			before[e.name] = e.kind
		}
	}
	for _, name := range v.subfolders {
		queue = append(queue, &visit{path: child(v.path, name), created: before != nil && before[name] != kindFolder})
	}
	return queue
}

func (s *scan) visitAll(batch []*visit) {
	var due []*visit
	for _, v := range batch {
		f := s.folders[v.path]
		if f != nil && !s.all && f.quiet && f.watch != 0 && !s.changed[f.watch] && (!s.fill || !f.backlog) {
			v.old, v.folder = f.listing, f
		} else {
			due = append(due, v)
		}
	}
	var next atomic.Int64
	var workers sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), 8, len(due)) {
		workers.Go(func() {
			var buffer []entry
			for i := int(next.Add(1)) - 1; i < len(due); i = int(next.Add(1)) - 1 {
				buffer = s.look(due[i], buffer[:0])
			}
		})
	}
	workers.Wait()
}

// look compares a folder with its listing. It returns its buffer for the next call.
func (s *scan) look(v *visit, buffer []entry) []entry {
	v.folder = &folder{}
	if f := s.folders[v.path]; f != nil {
		v.old, v.listing, v.watch = f.listing, f.listing, f.watch
	}
	old := v.old.entries(buffer)
	before := v.old.self()
	list, err := s.read(v, before, old)
	if err != nil {
		v.self, v.watch, list, v.unread = state{kind: kindUnreadable}, 0, nil, nil
	}
	v.differs = v.differs || v.self != before || len(list) != len(old)
	v.summary = summarize(list, s.Limits)
	v.quiet = v.quiet && v.self.kind != kindHidden
	if v.differs = v.differs || s.fill && v.backlog; v.differs {
		v.list = slices.Clone(list)
	}
	return old
}

// read sets v.self, and returns the folder's entries. It may write them over old.
func (s *scan) read(v *visit, before state, old []entry) ([]entry, error) {
	dir, err := openScanned(v.path)
	if err != nil {
		return nil, err
	}
	defer dir.close()
	v.watch = s.watcher.Watch(v.path, v.watch) // first, so that no change falls between the reading and the watch
	if v.self, err = dir.lstat("."); err != nil {
		return nil, err
	}
	v.self.recent = v.self.isRecent(time.Now())
	list := old
	if before.kind != kindFolder || before.recent || before.stamp != v.self.stamp {
		var names []string
		if names, err = s.list(v, dir, before); err != nil {
			return nil, err
		}
		list = withNames(old, names)
		v.differs = v.differs || v.self.kind == kindFolder
	}
	kept := list[:0]
	for _, e := range list {
		now, err := dir.lstat(e.name)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		if s.update(v, &e, now) {
			v.unread = append(v.unread, len(kept))
		}
		kept = append(kept, e)
	}
	return kept, nil
}

// list returns the sorted names in a folder. For a folder that is not recorded it returns none, and sets the kind
// that says why.
func (s *scan) list(v *visit, dir scannedFolder, before state) ([]string, error) {
	name, isRoot := filepath.Base(v.path), v.path == s.root
	switch {
	case v.path == s.stateDir && !isRoot || v.path == child(s.stateDir, Folder) || s.Hidden(v.path):
		v.self = state{kind: kindHidden}
	case isVersionControl(name):
		v.self.kind = kindVersionControl
	case name == "node_modules" && !isRoot:
		v.self.kind = kindDependencies
	default:
		names, err := dir.names()
		// Python marks its environments, and Rust and others their caches. A folder that is being recorded already
		// stays so, or making one file in it would lose all the others.
		if !isRoot && before.kind != kindFolder && (slices.Contains(names, "pyvenv.cfg") || slices.Contains(names, "CACHEDIR.TAG")) {
			v.self.kind, names = kindDependencies, nil
		}
		slices.Sort(names)
		return names, err
	}
	return nil, nil
}

// withNames returns an entry for each name, with the state that it has in old.
func withNames(old []entry, names []string) []entry {
	list := make([]entry, len(names))
	for i, name := range names {
		for len(old) > 0 && old[0].name < name {
			old = old[1:]
		}
		if list[i].name = name; len(old) > 0 && old[0].name == name {
			list[i] = old[0]
		}
	}
	return list
}

// update gives an entry its present state, and reports whether its content has to be read.
func (s *scan) update(v *visit, e *entry, now state) bool {
	// A subfolder's stamp changes with its contents, which its own visit deals with.
	if now.kind == e.kind && now.mode == e.mode && (!now.hasContent() || now.stamp == e.stamp && !e.recent) {
		e.linked = now.linked
		return false
	}
	if now.kind != kindFolder && (isVersionControl(e.name) || s.Hidden(child(v.path, e.name))) {
		now = state{kind: kindHidden}
	}
	if now.linked && now.stamp != e.stamp {
		s.linked.Store(true)
	}
	v.differs = v.differs || now != e.state || now.hasContent()
	e.state = now
	return now.hasContent()
}
