package permission

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/bmatcuk/doublestar/v4"
	"mvdan.cc/sh/v3/syntax"

	"chela/internal/base/fspath"
	"chela/internal/config"
)

// Allowlist checks shell commands by the programs that they would run.
type Allowlist struct {
	Patterns []string
	SafeBins []string // filters that need no pattern while they read only their input
	Path     []string // where programs are looked for
	Dir      string   // where the command starts
	Home     string
	// Writable reports whether the agent can change a file, so that its name proves nothing.
	Writable func(path string) bool
}

// CheckPattern says why a pattern could never match.
func CheckPattern(pattern string) error {
	switch {
	case strings.TrimSpace(pattern) == "" || !doublestar.ValidatePattern(pattern):
		return fmt.Errorf("%q is not a valid pattern; give a program's name, or a glob on its path such as /usr/bin/*", pattern)
	case hasArguments(pattern):
		return fmt.Errorf("%q has arguments, but a pattern names only a program; if a space is part of its name, write ? for it", pattern)
	case strings.HasPrefix(pattern, "~") && !strings.HasPrefix(pattern, "~/"):
		return fmt.Errorf("%q is not expanded; write the whole path, or start it with ~/", pattern)
	case strings.Contains(pattern, "/") && !strings.ContainsAny(pattern[:1], "/~*"):
		return fmt.Errorf("%q is a relative path; start it with / or ~/", pattern)
	case strings.HasSuffix(pattern, "/") || filepath.IsAbs(pattern) && isFolder(pattern):
		return fmt.Errorf("%q is a folder; for the programs in it, write %s/*", pattern, strings.TrimRight(pattern, "/"))
	case strings.Contains(pattern, "/") && path.Clean(pattern) != pattern:
		return fmt.Errorf("%q is compared with plain paths; write %s", pattern, path.Clean(pattern))
	}
	return nil
}

// hasArguments reports whether a pattern is a command line. A path may hold a space too, so one is accepted in the name
// of a folder, or of a program that exists.
func hasArguments(pattern string) bool {
	if filepath.IsAbs(pattern) && fspath.Exists(pattern) {
		return false
	}
	for i, r := range pattern {
		if !unicode.IsSpace(r) {
			continue
		}
		program, rest := pattern[:i], strings.TrimSpace(pattern[i:])
		if !strings.Contains(program, "/") || !strings.Contains(rest, "/") || strings.ContainsAny(rest[:1], "/~.") || isFile(program) {
			return true
		}
	}
	return false
}

func isFile(name string) bool { return fspath.Exists(name) && !isFolder(name) }

func isFolder(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.IsDir()
}

// Check returns nil if a script is allowed, and otherwise the reason why it is not. Anything that cannot be known
// without running the script is not allowed.
func (l Allowlist) Check(script string) error {
	j := checker{Allowlist: l}
	return j.script(script)
}

type checker struct {
	Allowlist
	depth      int
	changedDir bool // a cd has been seen, so a relative path may lead anywhere
}

// word is an argument. Its text is known only if it is a literal.
type word struct {
	text    string
	literal bool
}

var errDynamic = errors.New("it has shell syntax whose effect cannot be checked beforehand")

func (j *checker) script(text string) error {
	const maxBytes, maxDepth = 16 << 10, 8 // the parser recurses as deep as the text nests
	if j.depth++; len(text) > maxBytes || j.depth > maxDepth {
		return errors.New("it is too long or too deeply nested to check")
	}
	defer func() { j.depth-- }()
	// The parser and the shells disagree on what these mean.
	if strings.ContainsAny(text, "\r\x00`") || strings.Contains(text, "\\\n") {
		return errDynamic
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(text), "")
	if err != nil {
		return fmt.Errorf("it cannot be parsed: %w", err)
	}
	return j.statements(file.Stmts...)
}

func (j *checker) statements(list ...*syntax.Stmt) error {
	for _, s := range list {
		var err error
		switch c := s.Cmd.(type) {
		case *syntax.CallExpr:
			err = j.call(c)
		case *syntax.BinaryCmd:
			err = j.statements(c.X, c.Y)
		case *syntax.Subshell:
			err = j.statements(c.Stmts...)
		case *syntax.Block:
			err = j.statements(c.Stmts...)
		case *syntax.IfClause:
			for ; c != nil && err == nil; c = c.Else {
				err = j.statements(slices.Concat(c.Cond, c.Then)...)
			}
		default:
			err = errDynamic
		}
		for _, r := range s.Redirs {
			err = cmp.Or(err, j.redirection(r))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (j *checker) redirection(r *syntax.Redirect) error {
	target, err := j.word(r.Word)
	if err != nil || r.N != nil && !digits(r.N.Value) {
		return cmp.Or(err, errDynamic)
	}
	switch r.Op {
	case syntax.WordHdoc:
		return nil
	case syntax.Hdoc:
		if r.Hdoc != nil {
			_, err = j.word(r.Hdoc)
		}
		return err
	case syntax.DplIn, syntax.DplOut:
		if target.literal && digits(target.text) {
			return nil
		}
	case syntax.RdrIn, syntax.RdrOut, syntax.AppOut:
		if target.literal && target.text == "/dev/null" {
			return nil
		}
	case syntax.RdrAll: // to a plain sh this is "&", and what follows the target is a command
		return errors.New("it uses &>; write >/dev/null 2>&1")
	}
	return errors.New("it redirects to or from a file")
}

func digits(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }

// word checks the commands inside a word, and returns its value.
func (j *checker) word(w *syntax.Word) (word, error) { return j.parts(w.Parts, false) }

func (j *checker) parts(parts []syntax.WordPart, quoted bool) (word, error) {
	w := word{literal: true}
	for _, part := range parts {
		var err error
		switch p := part.(type) {
		case *syntax.Lit:
			special := `\*?[{~`
			if quoted {
				special = `\`
			}
			w.text, w.literal = w.text+p.Value, w.literal && (p.Value == "[" && len(parts) == 1 || !strings.ContainsAny(p.Value, special))
		case *syntax.SglQuoted:
			if w.text += p.Value; p.Dollar { // a plain sh ends $'...' at another quote than bash does
				err = errDynamic
			}
		case *syntax.DblQuoted:
			var inner word
			inner, err = j.parts(p.Parts, true)
			w.text, w.literal = w.text+inner.text, w.literal && inner.literal && !p.Dollar
		case *syntax.ParamExp:
			// Only $NAME and ${NAME}: the other forms can assign, or evaluate a value as code.
			if w.literal = false; p.Param == nil || p.Index != nil || !p.Short && int(p.End().Offset()-p.Pos().Offset()) != len(p.Param.Value)+len("${}") {
				err = errDynamic
			}
		case *syntax.CmdSubst:
			if w.literal, err = false, j.statements(p.Stmts...); p.TempFile || p.ReplyVar {
				err = errDynamic
			}
		case *syntax.ProcSubst:
			w.literal, err = false, j.statements(p.Stmts...)
		default:
			err = errDynamic
		}
		if err != nil {
			return word{}, err
		}
	}
	return w, nil
}

// harmlessVariable reports whether setting a variable to value cannot change what a program runs.
func harmlessVariable(name, value string) bool {
	return slices.Contains([]string{"LANG", "LC_ALL", "TZ", "NO_COLOR", "CI", "COLUMNS"}, name) &&
		!strings.ContainsAny(value, "$[`") && !strings.HasPrefix(value, "/") && !strings.Contains(value, "..") &&
		(name == "TZ" || !strings.HasPrefix(name, "L") || value == "C" || value == "POSIX" || strings.HasSuffix(value, ".UTF-8"))
}

func (j *checker) call(c *syntax.CallExpr) error {
	for _, a := range c.Assigns {
		if a.Name == nil || a.Value == nil || a.Index != nil || a.Append {
			return errDynamic
		}
		if value, err := j.word(a.Value); err != nil || !value.literal || !harmlessVariable(a.Name.Value, value.text) {
			return fmt.Errorf("it sets the variable %s", a.Name.Value)
		}
	}
	var words []word
	for _, arg := range c.Args {
		w, err := j.word(arg)
		if err != nil {
			return err
		}
		words = append(words, w)
	}
	if len(words) > 0 && words[0].literal && isBuiltin(words[0].text) {
		return j.builtin(words[0].text, words[1:])
	}
	return j.program(words)
}

// program checks a program with its arguments, and whatever that would run in turn.
func (j *checker) program(words []word) error {
	if len(words) == 0 {
		return nil
	}
	if !words[0].literal {
		return errors.New("the name of a program in it is not fixed")
	}
	name, args := words[0].text, words[1:]
	path, onPath := j.resolve(name)
	if path == "" {
		return fmt.Errorf("it is not certain which program %s is", name)
	}
	base := filepath.Base(path)
	if !j.listed(path, onPath) && (!onPath || !slices.Contains(j.SafeBins, base) || !onlyFilters(base, args)) {
		return fmt.Errorf("%s is not on the allowlist", path)
	}
	return j.wrapped(base, args)
}

// resolve finds the file that a name runs. onPath says that a search of PATH finds this same file, and that the agent
// cannot replace it.
func (j *checker) resolve(name string) (path string, onPath bool) {
	dirs := j.Path
	if i := slices.IndexFunc(dirs, func(dir string) bool { return !filepath.IsAbs(dir) }); i >= 0 {
		dirs = dirs[:i] // what a relative folder holds depends on where the command is by then
	}
	found := fspath.FindProgram(dirs, filepath.Base(name))
	switch {
	case !strings.Contains(name, "/"):
		path = found
	case slices.Contains(strings.Split(name, "/"), ".."):
	case filepath.IsAbs(name):
		path = filepath.Clean(name)
	case !j.changedDir:
		path = filepath.Join(j.Dir, name)
	}
	return path, path != "" && path == found && !j.Writable(path)
}

func (j *checker) listed(path string, onPath bool) bool {
	spellings := []string{path}
	if dir, err := filepath.EvalSymlinks(filepath.Dir(path)); err == nil && !j.Writable(path) { // /bin is often /usr/bin
		spellings = append(spellings, filepath.Join(dir, filepath.Base(path)))
	}
	return slices.ContainsFunc(j.Patterns, func(pattern string) bool {
		if !strings.Contains(pattern, "/") {
			return onPath && doublestar.MatchUnvalidated(pattern, filepath.Base(path))
		}
		pattern = config.ExpandHome(pattern, j.Home)
		return slices.ContainsFunc(spellings, func(s string) bool { return doublestar.MatchUnvalidated(pattern, s) })
	})
}
