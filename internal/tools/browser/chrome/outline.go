package chrome

import (
	"strings"

	"chela/internal/base/texts"
)

const (
	maxLine   = 1000 // longer text goes on several lines, so that a snapshot can be read in parts
	maxIndent = 8
)

// outline builds indented lines from pieces of text.
type outline struct {
	lines   []string
	current strings.Builder
	depth   int
	joined  bool                // the pieces stay on one line, as the cells of a row do
	hide    func(string) string // removes passwords, before text is cut or quoted
}

func (o *outline) text(piece string) { o.current.WriteString(piece) }

func (o *outline) endLine() {
	if o.joined {
		o.text(" ")
		return
	}
	rest := o.plain(o.current.String())
	o.current.Reset()
	for rest != "" {
		part := texts.Head(rest, maxLine)
		if space := strings.LastIndexByte(part, ' '); len(part) < len(rest) && space > maxLine/2 {
			part = part[:space]
		}
		o.lines = append(o.lines, strings.Repeat(" ", min(o.depth, maxIndent))+part)
		rest = strings.TrimSpace(rest[len(part):])
	}
}

// plain puts text on one line, with single spaces and no passwords.
func (o *outline) plain(text string) string {
	return texts.Printable(strings.Join(strings.Fields(o.hide(strings.ToValidUTF8(text, ""))), " "))
}

func (o *outline) line(text string) {
	o.endLine()
	o.text(text)
	o.endLine()
}

// nest writes a heading with lines below it. It writes nothing if there are none.
func (o *outline) nest(heading string, body func()) {
	o.line(heading + ":")
	before := len(o.lines)
	o.depth++
	body()
	o.endLine()
	if o.depth--; len(o.lines) == before && !o.joined {
		o.lines = o.lines[:before-1]
	}
}

func quote(text string) string {
	quoted, _ := texts.JSON(text) // a string always encodes
	return string(quoted)
}
