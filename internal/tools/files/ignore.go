package files

import (
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"chela/internal/base/fspath"
	"chela/internal/base/texts"
)

// rule is a line of a .gitignore file.
type rule struct {
	dir      string // the folder of that file, with slashes and a trailing slash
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
		// In a .gitignore, braces are ordinary characters, and dir/** matches the contents of dir but not dir
		// itself.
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
	return parseRules(dir, texts.DecodeLossy(data))    // a rule that is not UTF-8 then matches nothing
}

// rulesAbove gathers the rules of the folders from the top of the repository down to dir's parent.
// Outside a repository it goes no higher than the workspace.
func (fsys *fileSystem) rulesAbove(dir string) []rule {
	var all, inWorkspace []rule
	for filepath.Dir(dir) != dir {
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			return all
		}
		dir = filepath.Dir(dir)
		all = slices.Concat(loadRules(dir, ".git/info/exclude"), loadRules(dir, ".gitignore"), all)
		if fspath.WithinResolved(fsys.place.Workspace, dir) {
			inWorkspace = all
		} else if fspath.WithinResolved(dir, fsys.place.Workspace) && len(all) > len(inWorkspace) && ignored(all, fsys.place.Workspace, true) {
			break // ignore the rules of a repository that excludes the whole workspace, such as one of dotfiles
		}
	}
	return inWorkspace
}
