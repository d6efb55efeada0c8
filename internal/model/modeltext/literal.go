package modeltext

import (
	"encoding/json"
	"strconv"
	"strings"
	"unicode/utf16"

	"chela/internal/base/texts"
)

const maxDepth = 64

// literal collects, as JSON, a value that is written as JSON, as Python or in Gemma's notation.
type literal struct{ strings.Builder }

func (p *parser) literal() (string, bool) {
	var l literal
	ok := l.value(&p.Cursor, 0)
	return l.String(), ok
}

func (l *literal) text(text string) {
	quoted, _ := json.Marshal(text) // a string always encodes
	l.Write(quoted)
}

func (l *literal) value(c *texts.Cursor, depth int) bool {
	c.Skip(space)
	switch {
	case depth > maxDepth:
		return false
	case c.Take("{"):
		return l.fields(c, "}", depth)
	case c.Take("["):
		return l.list(c, "[]", "]", func() bool { return l.value(c, depth+1) })
	case c.HasPrefix(`"`, "'", "<"):
		text, ok := readString(c)
		l.text(text)
		return ok
	}
	word := strings.ToLower(c.While(func(r rune) bool { return isNameRune(r) || r == '+' }))
	if word == "none" {
		word = "null"
	}
	l.WriteString(word)
	return json.Valid([]byte(word))
}

// fields reads the members of an object, or the keyword arguments of a Python call.
func (l *literal) fields(c *texts.Cursor, end string, depth int) bool {
	return l.list(c, "{}", end, func() bool {
		key := c.While(isNameRune)
		ok := key != ""
		if !ok {
			key, ok = readString(c)
		}
		l.text(key)
		l.WriteByte(':')
		c.Skip(space)
		return ok && c.Take(":", "=") && l.value(c, depth+1)
	})
}

func (l *literal) list(c *texts.Cursor, brackets, end string, item func() bool) bool {
	l.WriteByte(brackets[0])
	c.Skip(space)
	for first := true; !c.Take(end); first = false {
		if !first {
			l.WriteByte(',')
		}
		if !item() {
			return false
		}
		if c.Skip(space); !c.Take(",") && !c.HasPrefix(end) {
			return false
		}
		c.Skip(space)
	}
	l.WriteByte(brackets[1])
	return true
}

func readString(c *texts.Cursor) (string, bool) {
	for _, quote := range []string{`<|"|>`, "<escape>"} { // Gemma's, with nothing escaped inside
		if c.Take(quote) {
			text, _, closed := strings.Cut(c.Rest(), quote)
			c.At = min(c.At+len(text)+len(quote), len(c.Text))
			return text, closed
		}
	}
	start := c.At
	if !c.Take(`"""`, "'''", `"`, "'") {
		return "", false
	}
	quote := c.Text[start:c.At]
	var text strings.Builder
	for {
		text.WriteString(c.Until(`\` + quote[:1]))
		switch {
		case c.Take(quote):
			return text.String(), true
		case c.Take(quote[:1]):
			text.WriteString(quote[:1])
		default:
			r, ok := readEscape(c)
			if !ok {
				return "", false
			}
			text.WriteRune(r)
		}
	}
}

// readEscape refuses an escape that it does not know, since a guess could change a path or a command.
func readEscape(c *texts.Cursor) (rune, bool) {
	const size = len(`\u0000`)
	unit := func() (rune, bool) {
		if !strings.HasPrefix(c.Rest(), `\u`) || len(c.Rest()) < size {
			return 0, false
		}
		n, err := strconv.ParseUint(c.Rest()[2:size], 16, 16)
		c.At += size
		return rune(n), err == nil
	}
	switch rest := c.Rest(); {
	case c.Take(`\"`, `\'`, `\/`):
		return rune(rest[1]), true
	case strings.HasPrefix(rest, `\u`):
		r, ok := unit()
		if ok && utf16.IsSurrogate(r) {
			low, ok := unit()
			return utf16.DecodeRune(r, low), ok
		}
		return r, ok
	}
	r, _, tail, err := strconv.UnquoteChar(c.Rest(), 0)
	if err == nil {
		c.At = len(c.Text) - len(tail)
	}
	return r, err == nil
}
