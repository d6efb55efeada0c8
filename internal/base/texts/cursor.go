package texts

import (
	"strings"
	"unicode/utf8"
)

// Cursor reads text that may still be arriving. It records when a read reaches the end, so that the caller can
// wait for more text and get the same result however the text was split into pieces.
type Cursor struct {
	Text string
	At   int

	partial bool // more text may follow
	hitEnd  bool // a read met the end
}

// Lookahead returns a cursor over the first limit bytes of text. final says that no more will come.
func Lookahead(text string, limit int, final bool) Cursor {
	return Cursor{Text: text[:min(len(text), limit)], partial: !final && len(text) < limit}
}

// Undecided reports whether more text could change what has been read.
func (c *Cursor) Undecided() bool { return c.partial && c.hitEnd }

// Rest returns the text that has not been read.
func (c *Cursor) Rest() string { return c.Text[c.At:] }

// Peek returns the next character, or -1 at the end.
func (c *Cursor) Peek() rune {
	if !utf8.FullRuneInString(c.Rest()) {
		c.hitEnd = true
		return -1
	}
	r, _ := utf8.DecodeRuneInString(c.Rest())
	return r
}

// HasPrefix reports whether one of the words comes next, in any letter case.
func (c *Cursor) HasPrefix(words ...string) bool {
	at := c.At
	found := c.Take(words...)
	c.At = at
	return found
}

// Take consumes the first of the words that comes next, in any letter case, and reports whether there was one.
func (c *Cursor) Take(words ...string) bool {
	rest := c.Rest()
	for _, word := range words {
		same := 0
		for same < min(len(rest), len(word)) && lower(rest[same]) == lower(word[same]) {
			same++
		}
		if same == len(word) {
			c.At += same
			return true
		}
		c.hitEnd = c.hitEnd || same == len(rest)
	}
	return false
}

func lower(b byte) byte {
	if 'A' <= b && b <= 'Z' {
		return b + 'a' - 'A'
	}
	return b
}

// While consumes and returns characters for as long as fits is true.
func (c *Cursor) While(fits func(rune) bool) string {
	start := c.At
	for r := c.Peek(); r >= 0 && fits(r); r = c.Peek() {
		_, size := utf8.DecodeRuneInString(c.Rest())
		c.At += size
	}
	return c.Text[start:c.At]
}

// Skip consumes and returns the characters that are among chars.
func (c *Cursor) Skip(chars string) string {
	return c.While(func(r rune) bool { return strings.ContainsRune(chars, r) })
}

// Until consumes and returns the text up to the first of chars, or to the end.
func (c *Cursor) Until(chars string) string {
	return c.While(func(r rune) bool { return !strings.ContainsRune(chars, r) })
}

// AtLineEnd reports whether only white space is left on the line. It does not move the cursor.
func (c *Cursor) AtLineEnd() bool {
	at := c.At
	c.Skip(" \t\r")
	next := c.Peek()
	c.At = at
	return next < 0 || next == '\n'
}
