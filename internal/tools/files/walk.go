package files

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"chela/internal/host/sandbox"
)

const searchTimeout = 30 * time.Second

// walker visits the files under a folder in the order of their names. It follows no link to a folder.
type walker struct {
	includeIgnored bool
	maxDepth       int // how many levels below the start to visit; 0 means no limit
	// visit gets a file's path and its path from the start, and reports whether to go on.
	visit func(file, rel string, entry fs.DirEntry) bool

	box                 *sandbox.Box
	ignored, unreadable int
}

// Names lists up to limit files under root, by their paths from it. It leaves out those that git ignores.
func Names(ctx context.Context, root string, limit int) (names []string) {
	w := walker{visit: func(_, rel string, _ fs.DirEntry) bool {
		names = append(names, rel)
		return len(names) < limit
	}}
	w.walk(ctx, root, "", nil)
	return names
}

func (w *walker) start(ctx context.Context, fsys *fileSystem, root string) {
	w.box = fsys.box
	w.walk(ctx, root, "", fsys.rulesAbove(root))
}

func (w *walker) walk(ctx context.Context, dir, prefix string, rules []rule) bool {
	entries, err := os.ReadDir(dir)
	if err != nil {
		w.unreadable++
	}
	for _, entry := range entries { // sorted, so .git comes first
		switch entry.Name() {
		case ".git":
			rules = loadRules(dir, ".git/info/exclude")
		case ".gitignore":
			rules = slices.Concat(rules, loadRules(dir, ".gitignore"))
		}
	}
	for _, entry := range entries {
		file, rel := filepath.Join(dir, entry.Name()), prefix+entry.Name()
		switch {
		case ctx.Err() != nil:
			return false
		case entry.Name() == ".git":
		case w.box.Check(file, sandbox.Read) != nil:
			w.unreadable++
		case !w.includeIgnored && ignored(rules, file, entry.IsDir()):
			w.ignored++
		case !entry.IsDir():
			if !w.visit(file, rel, entry) {
				return false
			}
		case w.maxDepth == 0 || strings.Count(rel, "/")+1 < w.maxDepth:
			if !w.walk(ctx, file, rel+"/", rules) {
				return false
			}
		}
	}
	return true
}
