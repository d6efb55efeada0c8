package lsp

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// splitLines breaks text where the protocol does.
func splitLines(text string) []string {
	return strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n")
}

func lineAt(lines []string, number int) string {
	if number < 1 || number > len(lines) {
		return ""
	}
	return strings.TrimSpace(lines[number-1])
}

// position is a position in a file as the protocol counts it. Both numbers start at 0, and Character counts UTF-16
// units.
type position struct {
	Line      int `json:"line"`
	Character int `json:"character"`
}

// locate finds the occurrence of a symbol that is nearest to a line, counted from 1. The tool takes a name rather
// than a column, because models copy names well but count columns badly. For a.b it returns the position of b. It
// prefers code to comments, unless the comment is on the given line.
func locate(text, symbol string, line int) (position, error) {
	symbol = strings.TrimSuffix(strings.TrimSpace(symbol), "()")
	trimmed := strings.TrimRightFunc(symbol, func(r rune) bool { return !isWord(r) })
	if trimmed == "" {
		return position{}, errors.New("give symbol: the name as it is written in the file")
	}
	last := len(strings.TrimRightFunc(trimmed, isWord))
	lines := splitLines(text)
	best, bestCost := position{}, -1
	for i, source := range lines {
		at, cost := wholeWord(source, symbol), 2*max(i+1-line, line-i-1)
		if at >= 0 {
			at += last
		} else if at = wholeWord(source, trimmed[last:]); at >= 0 {
			cost++
		} else {
			continue
		}
		if i+1 != line && isComment(source[:at]) {
			cost += 4 * len(lines)
		}
		if bestCost < 0 || cost < bestCost {
			best, bestCost = position{i, len(utf16.Encode([]rune(source[:at])))}, cost
		}
	}
	if bestCost < 0 {
		return best, fmt.Errorf("%q is not in that file; name a file that uses it, or search with the action symbols", symbol)
	}
	return best, nil
}

func isWord(r rune) bool {
	return r == '_' || r == '$' || unicode.In(r, unicode.Letter, unicode.Digit, unicode.Mark)
}

// wholeWord returns the offset of word in line, or -1. It skips occurrences inside longer names, and prefers one
// that is not in quotes.
func wholeWord(line, word string) int {
	quoted, quotes := -1, 0
	for from := 0; ; {
		next := strings.Index(line[from:], word)
		if next < 0 {
			return quoted
		}
		at := from + next
		quotes += strings.Count(line[max(from-1, 0):at], `"`)
		before, _ := utf8.DecodeLastRuneInString(line[:at])
		after, _ := utf8.DecodeRuneInString(line[at+len(word):])
		switch {
		case isWord(before) || isWord(after):
		case quotes%2 == 0:
			return at
		case quoted < 0:
			quoted = at
		}
		from = at + 1
	}
}

// isComment guesses from the start of a line whether what follows is prose.
func isComment(start string) bool {
	start = strings.TrimLeft(start, " \t")
	for _, opener := range []string{"/*", "# ", "* ", "-- "} {
		if strings.HasPrefix(start, opener) {
			return true
		}
	}
	return strings.Contains(start, "// ")
}
