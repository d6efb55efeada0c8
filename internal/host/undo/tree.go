package undo

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"chela/internal/base/folderwatch"
	"chela/internal/base/fspath"
)

// watchedFrom is the size of a tree's listings from which its folders are watched. A smaller tree, of up to about
// 2,000 files, is scanned in a few milliseconds.
const watchedFrom = 200_000

// tree is a folder that commands work in, as the last scan saw it.
type tree struct {
	root        string
	id, version int64
	folders     map[string]*folder // by path
	size        int                // of all listings
	watcher     *folderwatch.Watcher
}

// change is what happened at one path.
type change struct {
	path     string
	old, new state
}

// findings are what a scan has found since the last one.
type findings struct {
	changes []change
	gaps    []gap
}

// loadTree returns the tree at root. It reads the listings only if they have changed since this process last saw them.
func (t *tx) loadTree(root string) *tree {
	var id, version int64
	t.each(`INSERT INTO trees (root, version, used_at) VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET used_at = ?3 RETURNING id, version`,
		[]any{root, rand.Int64(), time.Now().UnixNano()}, []any{&id, &version}, func() {})
	tr := t.trees[root]
	if tr != nil && tr.version == version {
		return tr
	}
	const maxTrees = 8
	if tr != nil {
		tr.watcher.Close()
	} else if len(t.trees) >= maxTrees {
		t.dropTrees()
	}
	tr = &tree{root: root, id: id, version: version, folders: map[string]*folder{}}
	var path, text string
	t.each(`SELECT path, listing FROM listings WHERE tree = ?`, []any{id}, []any{&path, &text}, func() {
		tr.folders[path], tr.size = &folder{listing: listing(text)}, tr.size+len(text)
	})
	t.trees[root] = tr
	return tr
}

// scanTree brings the record of the tree at root up to date, and returns what has changed in it. With fill, it also
// copies files that earlier scans had no time for.
func (t *tx) scanTree(root string, rules Rules, fill bool) (found findings) {
	tr := t.loadTree(root)
	first := len(tr.folders) == 0
	if tr.watcher == nil && tr.size >= watchedFrom {
		tr.watcher = folderwatch.New(folderwatch.Contents)
	}
	var visits []*visit
	var unreached []string
	now, err := t.folders.stat(root)
	before := state{}
	if !first {
		before = tr.selfOf(root)
	}
	switch {
	case err == nil && now.kind == kindFolder:
		s := &scan{tree: tr, Rules: rules, stateDir: fspath.Resolved(t.state), fill: fill}
		s.changed, s.all = tr.watcher.Changed()
		s.all = s.all || now.inode != before.inode
		if visits, unreached = s.walk(t.budget); s.linked.Load() && !s.all { // its other names got no event
			s.all = true
			visits, unreached = s.walk(t.budget)
		}
	case before.kind != kindFolder:
	case err == nil || errors.Is(err, fs.ErrNotExist) || errors.Is(err, errNotFolder):
		found.compareEntry(tr, root, before, now)
	default:
		found.addGap(root, kindUnreadable, true)
	}
	t.copyFiles(visits, rules.Limits, first, fill)
	for _, v := range visits {
		found.compare(tr, v)
	}
	if len(unreached) > 0 {
		found.gaps = append(found.gaps, gap{root, reasonTooMany, true})
	}
	t.saveListings(tr, visits, rules.Limits)
	return found
}

// selfOf returns the state that the folder at path had, which is unknown if the last scan did not reach it.
func (tr *tree) selfOf(path string) state {
	if f := tr.folders[path]; f != nil {
		return f.listing.self()
	}
	return state{kind: kindUnreadable}
}

// uncopied is a file that a scan is to copy.
type uncopied struct {
	path string
	*state
}

// copyFiles copies the new and changed files that visits found, and then the backlog, within the limits of time and
// space. The files that a tree starts with count as its backlog, which may take up half of the store.
func (t *tx) copyFiles(visits []*visit, limits Limits, first, fill bool) {
	var changed, backlog []uncopied
	share := limits.DiskBytes / 2
	for _, v := range visits {
		share -= v.copied
		for i, unread := 0, v.unread; i < len(v.list); i++ {
			e, isNew := &v.list[i], len(unread) > 0 && unread[0] == i
			if isNew {
				unread = unread[1:]
			}
			switch {
			case !e.hasContent() || e.hasCopy() || e.size > limits.FileBytes:
			case isNew && v.hasBaseline():
				changed = append(changed, uncopied{child(v.path, e.name), &e.state})
			case isNew || fill:
				backlog = append(backlog, uncopied{child(v.path, e.name), &e.state})
			}
		}
	}
	changed, need := smallestFirst(changed, limits.DiskBytes/2)
	backlog, more := smallestFirst(backlog, share-need)
	backlogTime, ceiling := t.budget.backlog, limits.DiskBytes/4*3
	if first || slices.ContainsFunc(visits, func(v *visit) bool { return v.differs && !v.hasBaseline() && len(v.unread) > 0 }) {
		need, ceiling = need+more, limits.DiskBytes
	}
	if first {
		backlogTime = t.budget.copying
	}
	if need > 0 {
		t.makeRoom(limits, need)
	}
	t.copyWithin(changed, t.budget.copying, limits.DiskBytes)
	t.copyWithin(backlog, backlogTime, ceiling)
}

// smallestFirst returns the smallest files that together fit in room, and their size. Small files keep their order,
// so that those of one folder stay together.
func smallestFirst(files []uncopied, room int64) (_ []uncopied, size int64) {
	const small = 64 << 10
	slices.SortStableFunc(files, func(a, b uncopied) int { return cmp.Compare(max(a.size, small), max(b.size, small)) })
	for i, f := range files {
		if size+f.size > room {
			return files[:i], size
		}
		size += f.size
	}
	return files, size
}

// copyWithin copies files until the time is up or the store would grow past ceiling.
func (t *tx) copyWithin(files []uncopied, limit time.Duration, ceiling int64) {
	var room int64
	deadline := time.Now().Add(limit)
	for i, f := range files {
		if i%256 == 0 {
			room = ceiling - t.usedBytes()
		}
		if f.size > room || t.err != nil || t.ctx.Err() != nil || time.Now().After(deadline) {
			return
		}
		grown, _ := t.saveContent(f.path, f.state) // a file that has no copy is reported if a turn changes it
		room -= grown
	}
}

// compare adds how a folder differs from its listing.
func (found *findings) compare(tr *tree, v *visit) {
	before, now := v.old.self(), v.old.self()
	if v.differs {
		now = v.self
	}
	if now.kind != kindFolder {
		differs := v.created || before.kind == kindFolder || v.old != "" && now.stamp != before.stamp
		if differs || now.kind == kindDependencies { // a change deep inside it would go unnoticed
			found.addGap(v.path, now.kind, differs && now.kind != kindVersionControl)
		}
		return
	}
	if !v.differs || !v.hasBaseline() {
		return
	}
	old := v.old.entries(nil)
	for _, e := range v.list {
		for ; len(old) > 0 && old[0].name < e.name; old = old[1:] {
			found.compareEntry(tr, child(v.path, old[0].name), old[0].state, state{})
		}
		var was state
		if len(old) > 0 && old[0].name == e.name {
			was, old = old[0].state, old[1:]
		}
		if was != e.state {
			found.compareEntry(tr, child(v.path, e.name), was, e.state)
		}
	}
	for _, e := range old {
		found.compareEntry(tr, child(v.path, e.name), e.state, state{})
	}
}

// compareEntry adds the change at one path, if there is one. If a folder has gone, so has all that it held.
func (found *findings) compareEntry(tr *tree, path string, old, now state) {
	if old.kind == kindFolder && now.kind != kindFolder {
		if self := tr.selfOf(path); self.kind != kindFolder {
			found.addGap(path, self.kind, true)
			return
		}
		for _, e := range tr.folders[path].listing.entries(nil) {
			found.compareEntry(tr, child(path, e.name), e.state, state{})
		}
	}
	if now.kind == kindOther { // a pipe or a socket in a file's place means that the file has gone
		now = state{}
	}
	if old.known() && now.known() && !old.same(now) && !inVersionControl(path) {
		found.changes = append(found.changes, change{path, old, now})
	}
}

func (found *findings) addGap(path string, k kind, serious bool) {
	reasons := map[kind]string{kindVersionControl: reasonVersionControl, kindDependencies: reasonDependencies, kindUnreadable: reasonUnreadable}
	if reason := reasons[k]; reason != "" {
		found.gaps = append(found.gaps, gap{path, reason, serious})
	}
}

// saveListings makes the visited folders the whole of the tree.
func (t *tx) saveListings(tr *tree, visits []*visit, limits Limits) {
	var rows int64
	for _, v := range visits {
		if v.differs {
			v.listing, v.summary = encodeListing(v.self, v.list), summarize(v.list, limits)
			v.quiet = v.quiet && v.self.kind != kindHidden
		}
		if v.listing != v.old {
			rows += t.exec(`INSERT INTO listings VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET listing = ?3`, tr.id, v.path, []byte(v.listing))
		}
		tr.folders[v.path], tr.size = v.folder, tr.size+len(v.listing)-len(v.old)
	}
	if len(tr.folders) > len(visits) {
		gone := maps.Clone(tr.folders)
		for _, v := range visits {
			delete(gone, v.path)
		}
		for path, f := range gone {
			rows += t.exec(`DELETE FROM listings WHERE tree = ? AND path = ?`, tr.id, path)
			tr.size -= len(f.listing)
			delete(tr.folders, path)
		}
	}
	if rows > 0 {
		tr.version = rand.Int64()
		t.exec(`UPDATE trees SET version = ? WHERE id = ?`, tr.version, tr.id)
	}
}
