package files

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"chela/internal/sandbox"
	"chela/internal/texts"
	"chela/internal/tools/toolkit"
)

const searchTime = 30 * time.Second

// rule is a line of a .gitignore file.
type rule struct {
	dir      string // of that file, with slashes and ending in one
	pattern  string
	anchored bool // matches a path from dir, not just a name
	dirOnly  bool
	negated  bool
}

func parseRules(dir, text string) []rule {
	var rules []rule
	dir = strings.TrimSuffix(filepath.ToSlash(dir), "/") + "/"
	for line := range strings.Lines(text) {
		line = strings.TrimRight(line, "\r\n")
		trimmed := strings.TrimRight(line, " ")
		if strings.HasSuffix(trimmed, `\`) && trimmed != line {
			trimmed += " "
		}
		if trimmed == "" || trimmed[0] == '#' {
			continue
		}
		r := rule{dir: dir}
		line, r.negated = strings.CutPrefix(trimmed, "!")
		line, r.dirOnly = strings.CutSuffix(line, "/")
		r.anchored = strings.Contains(line, "/")
		// To git, braces are plain characters, and dir/** is what is inside dir but not dir itself.
		r.pattern = strings.ReplaceAll(strings.ReplaceAll(strings.TrimPrefix(line, "/"), "{", `\{`), "}", `\}`)
		if strings.HasSuffix(line, "/**") {
			r.pattern += "/*"
		}
		if doublestar.ValidatePattern(r.pattern) {
			rules = append(rules, r)
		}
	}
	return rules
}

func ignored(rules []rule, file string, isDir bool) bool {
	file = filepath.ToSlash(file)
	name := path.Base(file)
	for _, r := range slices.Backward(rules) {
		subject := name
		if r.anchored {
			subject = strings.TrimPrefix(file, r.dir)
		}
		if (isDir || !r.dirOnly) && doublestar.MatchUnvalidated(r.pattern, subject) {
			return !r.negated
		}
	}
	return false
}

func loadRules(dir, name string) []rule {
	file, _, err := openRegular(filepath.Join(dir, name), os.O_RDONLY)
	if err != nil {
		return nil
	}
	defer file.Close()
	data, _ := io.ReadAll(io.LimitReader(file, 1<<20)) // the rules that could be read still hold
	return parseRules(dir, texts.Decode(data))
}

// walker visits the files under a folder in the order of their names. It follows no link to a folder.
type walker struct {
	includeIgnored bool
	maxDepth       int // of files below the start; 0 for any
	// visit gets a file's path and its path from the start, and reports whether to go on.
	visit func(file, rel string, entry fs.DirEntry) bool

	box                 *sandbox.Box
	ignored, unreadable int
}

func (w *walker) start(ctx context.Context, d *disk, root string) {
	w.box = d.box
	w.walk(ctx, root, "", d.rulesAbove(root))
}

// rulesAbove gathers the rules of the folders from the top of the repository down to dir's parent.
// Outside a repository it goes no higher than the workspace.
func (d *disk) rulesAbove(dir string) []rule {
	var all, inWorkspace []rule
	for filepath.Dir(dir) != dir {
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			return all
		}
		dir = filepath.Dir(dir)
		all = slices.Concat(loadRules(dir, ".git/info/exclude"), loadRules(dir, ".gitignore"), all)
		if Within(d.place.Workspace, dir) {
			inWorkspace = all
		} else if Within(dir, d.place.Workspace) && len(all) > len(inWorkspace) && ignored(all, d.place.Workspace, true) {
			break // a repository that ignores the whole workspace, such as one of dotfiles, has no say in it
		}
	}
	return inWorkspace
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

// findings collects the lines of a search, up to its limits.
type findings struct {
	limits toolkit.Limits
	limit  int // on hits
	lines  []string
	bytes  int
	hits   int
	full   bool
}

// add reports whether there was room. Lines of context are not hits.
func (f *findings) add(line string, hit bool) bool {
	if f.full = f.full || (hit && f.hits == f.limit) || len(f.lines) == f.limits.Lines || (f.bytes+len(line) > f.limits.Bytes && f.hits > 0); f.full {
		return false
	}
	f.lines, f.bytes = append(f.lines, line), f.bytes+len(line)+1
	if hit {
		f.hits++
	}
	return true
}

// report says what was found, and every way in which that may not be all.
func (f *findings) report(ctx context.Context, w *walker, none string) string {
	lines := f.lines
	if len(lines) == 0 {
		if lines = append(lines, none); w.ignored > 0 {
			lines = append(lines, "[What .gitignore excludes was skipped; set includeIgnored to search it too.]")
		}
	}
	switch {
	case f.full && f.hits == f.limit:
		lines = append(lines, fmt.Sprintf("[Stopped at %d; there are more. Narrow the search or raise limit.]", f.hits))
	case f.full:
		lines = append(lines, fmt.Sprintf("[Stopped at %d, as the result is full. Narrow the search.]", f.hits))
	case ctx.Err() != nil:
		lines = append(lines, "[The search was stopped before its end. Give a narrower path.]")
	}
	if w.unreadable > 0 {
		lines = append(lines, fmt.Sprintf("[%s could not be read.]", count(w.unreadable, "path")))
	}
	return strings.Join(lines, "\n")
}

// namePattern checks a glob. One with no slash matches a name at any depth.
func namePattern(pattern string) (string, error) {
	if !doublestar.ValidatePattern(pattern) {
		return "", fmt.Errorf("%q is not a valid glob; close each [ and {, or escape it with a backslash", pattern)
	}
	// The matcher tries each combination of alternatives in turn.
	const maxCombinations = 1000
	combinations := 1
	for _, group := range strings.Split(pattern, "{")[1:] {
		if combinations *= strings.Count(group, ",") + 1; combinations > maxCombinations {
			return "", fmt.Errorf("the braces of that glob make more than %d combinations; use * or several calls", maxCombinations)
		}
	}
	if !strings.Contains(pattern, "/") {
		return "**/" + pattern, nil
	}
	if strings.HasSuffix(pattern, "/") {
		pattern += "**"
	}
	return strings.TrimPrefix(pattern, "./"), nil
}
