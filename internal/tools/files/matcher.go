package files

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"unicode/utf8"
)

// matcher speeds up a regular expression. It first looks for literal words that any match must contain, which is
// many times faster than Go's regexp, and runs the expression only on text that has one.
type matcher struct {
	re    *regexp.Regexp
	words [][]byte
	fold  bool // compare in lower case
	lower []byte

	tree   *syntax.Regexp
	pieces map[string]*regexp.Regexp // variants of re for the pieces of a long line
}

func newMatcher(args grepArgs) (*matcher, error) {
	pattern := args.Pattern
	if args.Literal {
		pattern = regexp.QuoteMeta(pattern)
	}
	if args.IgnoreCase {
		pattern = "(?i)" + pattern
	}
	tree, err := syntax.Parse(pattern, syntax.Perl)
	m := &matcher{tree: tree, pieces: map[string]*regexp.Regexp{}}
	if err == nil {
		m.re, err = regexp.Compile(pattern)
	}
	if err != nil {
		return nil, fmt.Errorf("%w; RE2 has no look-around or backreferences. For plain text, set literal", err)
	}
	words, ascii := m.required(tree), true
	for _, word := range words {
		ascii = ascii && utf8.RuneCountInString(word) == len(word)
		if m.fold {
			word = string(m.toLower([]byte(word)))
		}
		m.words = append(m.words, []byte(word))
	}
	if m.fold && !ascii || slices.ContainsFunc(m.words, func(w []byte) bool { return bytes.ContainsRune(w, utf8.RuneError) }) {
		m.words = nil
	}
	return m, nil
}

// required returns a set of words such that every match contains at least one. It returns nil if it finds no such
// set.
func (m *matcher) required(re *syntax.Regexp) []string {
	var words []string
	switch re.Op {
	case syntax.OpLiteral:
		m.fold = m.fold || re.Flags&syntax.FoldCase != 0
		return []string{string(re.Rune)}
	case syntax.OpCapture, syntax.OpPlus:
		return m.required(re.Sub[0])
	case syntax.OpConcat:
		for _, sub := range re.Sub {
			if found := m.required(sub); shortest(found) > shortest(words) {
				words = found
			}
		}
	case syntax.OpAlternate:
		for _, sub := range re.Sub {
			found := m.required(sub)
			if found == nil {
				return nil
			}
			words = append(words, found...)
		}
	}
	return words
}

func shortest(words []string) int {
	if len(words) == 0 {
		return 0
	}
	return len(slices.MinFunc(words, func(a, b string) int { return len(a) - len(b) }))
}

func (m *matcher) toLower(text []byte) []byte {
	m.lower = append(m.lower[:0], text...)
	for i, c := range m.lower {
		if c-'A' < 26 {
			m.lower[i] = c + 'a' - 'A'
		}
	}
	return m.lower
}

// mayMatch returns false only for text that cannot match.
func (m *matcher) mayMatch(text []byte) bool {
	if m.words == nil {
		return true
	}
	if m.fold {
		// The Kelvin sign and the long s are the two letters beyond ASCII that fold into it.
		if bytes.Contains(text, []byte("\u212a")) || bytes.Contains(text, []byte("\u017f")) {
			return true
		}
		text = m.toLower(text)
	}
	return slices.ContainsFunc(m.words, func(word []byte) bool { return bytes.Contains(text, word) })
}

func (m *matcher) match(line []byte) bool { return m.mayMatch(line) && m.re.Match(line) }

// find returns the approximate position of the first match in a piece of a line, or -1. If the piece is not the
// first or the last of its line, a match must have a character before or after it, so that ^ and $ keep their
// meaning.
func (m *matcher) find(piece []byte, first, last bool) int {
	if !m.mayMatch(piece) {
		return -1
	}
	re := m.re
	if !first || !last {
		neighbour := map[bool]string{false: "(?s:.)"}
		pattern := neighbour[first] + "(?:" + m.tree.String() + ")" + neighbour[last]
		if m.pieces[pattern] == nil {
			m.pieces[pattern], _ = regexp.Compile(pattern) // it fails only at the very limit of a pattern's size
		}
		re = cmp.Or(m.pieces[pattern], re)
	}
	if at := re.FindIndex(piece); at != nil {
		return at[0]
	}
	return -1
}
