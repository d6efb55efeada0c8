package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"chela/internal/base/secret"
	"chela/internal/base/texts"
)

// Problem is one thing wrong with a config file.
type Problem struct {
	File    string `json:"file"`
	Line    int    `json:"line"`
	Key     string `json:"key"`
	Message string `json:"message"`
	// Typo marks a warning about something miswritten, which fails `chela config validate`.
	Typo bool        `json:"typo,omitempty"`
	Kind ProblemKind `json:"-"`

	badValue     bool // a warning about a value, not about its key
	widensAccess bool // an error only because ignoring the key could widen access
	harmless     bool // an unknown key in a section about access, whose name does not look like a restriction
}

// ProblemKind names the problems that callers tell apart. It is zero for any other problem.
type ProblemKind int

// The kinds of Problem.
const (
	Unsupported            ProblemKind = iota + 1 // a setting of OpenClaw's that chela lacks and ignores
	UnsupportedRestriction                        // the same, but it restricts access and so cannot be ignored
	UnsetVariable                                 // the value refers to a variable that is not set
	MissingSecret                                 // a secret could not be fetched for any other reason
	UnknownProvider                               // a model names a provider that is neither built in nor in the config
	TooMany                                       // the last line of a list, which counts the problems that were left out
)

// String formats the problem as file:line: key: message, leaving out any part that is empty.
func (p Problem) String() string {
	place := p.File
	if p.Line > 0 {
		place = fmt.Sprintf("%s:%d", p.File, p.Line)
	}
	parts := slices.DeleteFunc([]string{place, p.Key, p.Message}, func(s string) bool { return s == "" })
	return texts.Printable(strings.Join(parts, ": "))
}

// Error is a config that cannot be used, or a change to it that was refused.
type Error struct {
	Problems []Problem
	// Warnings would not have stopped the load, but may explain what did.
	Warnings []Problem
}

func (e *Error) Error() string {
	lines := make([]string, len(e.Problems))
	for i, p := range e.Problems {
		lines[i] = p.String()
	}
	return strings.Join(lines, "\n")
}

func newError(key, format string, args ...any) *Error {
	return &Error{Problems: []Problem{{Key: key, Message: fmt.Sprintf(format, args...)}}}
}

// maxProblems keeps a file that is no config at all from flooding the terminal.
const maxProblems = 200

type problems struct {
	list     []Problem
	more     int
	moreTypo bool
}

func (ps *problems) add(p Problem) {
	if len(ps.list) < maxProblems {
		ps.list = append(ps.list, p)
		return
	}
	ps.more++
	ps.moreTypo = ps.moreTypo || p.Typo
}

// report returns the problems in the order of their lines, with no secret in them.
func (ps *problems) report(secrets *secret.Set) []Problem {
	list := slices.Clone(ps.list)
	for i, p := range list {
		list[i].Key, list[i].Message = texts.Head(secrets.Mask(p.Key), 300), secrets.Mask(p.Message)
	}
	slices.SortStableFunc(list, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line))
	})
	if ps.more > 0 {
		list = append(list, Problem{Message: fmt.Sprintf("and %d more", ps.more), Typo: ps.moreTypo, Kind: TooMany})
	}
	return list
}

func problemAt(n *node, kind ProblemKind, format string, args ...any) Problem {
	return Problem{File: n.file.path, Line: n.line, Key: n.path().String(), Message: fmt.Sprintf(format, args...), Kind: kind}
}

func (l *loader) fail(n *node, format string, args ...any) {
	l.errors.add(problemAt(n, 0, format, args...))
}

func (l *loader) warn(n *node, format string, args ...any) {
	l.warnings.add(problemAt(n, 0, format, args...))
}

// reportTypo reports something miswritten. It is an error if access says that ignoring it could widen access, and
// otherwise a warning.
func (l *loader) reportTypo(n *node, access bool, message string) {
	if access {
		l.errors.add(accessProblem(n, message))
		return
	}
	p := problemAt(n, 0, "%s", message)
	p.Typo = true
	l.warnings.add(p)
}

func accessProblem(n *node, message string) Problem {
	p := problemAt(n, 0, "%s (ignoring it could widen access)", message)
	p.widensAccess = true
	return p
}
