package json5

import (
	"strings"

	"chela/internal/base/texts"
)

// Editor makes one change to a document, keeping the document's style. Each method takes values that were parsed from
// the document and returns the new text.
type Editor struct {
	text     string
	eol      string
	unit     string // one level of indentation
	bareKeys bool
}

// NewEditor prepares to change text, which was parsed as root.
func NewEditor(text string, root *Value) Editor {
	e := Editor{text: text, eol: "\n", unit: "  "}
	if i := strings.IndexAny(text, "\r\n"); i >= 0 && strings.HasPrefix(text[i:], "\r\n") {
		e.eol = "\r\n"
	} else if i >= 0 {
		e.eol = text[i : i+1]
	}
	if root.Kind == Object && len(root.Children) > 0 {
		first := root.Children[0]
		e.bareKeys = text[first.head] != '"'
		if indent, alone := e.indent(first.head); alone && indent != "" {
			e.unit = indent
		}
	}
	return e
}

// Replace writes value in place of old, whose key stays.
func (e Editor) Replace(old, value *Value) string {
	indent, alone := e.indent(old.head)
	return e.text[:old.start] + e.format(value, indent, alone) + e.text[old.end:]
}

// Append adds value at the end of an object or array.
func (e Editor) Append(holder, value *Value) string {
	inner := len(strings.TrimRight(e.text[:holder.end-1], " \t\r\n"))
	toBreak := strings.IndexAny(e.text[inner:holder.end], "\r\n")
	if len(holder.Children) == 0 {
		indent, alone := e.indent(holder.head)
		if !alone && toBreak < 0 {
			return e.text[:inner] + e.member(holder, value, "", false) + e.text[inner:]
		}
		member := e.member(holder, value, indent+e.unit, true)
		return e.text[:inner] + e.eol + indent + e.unit + member + e.eol + indent + e.text[holder.end-1:]
	}
	last := holder.Children[len(holder.Children)-1]
	indent, alone := e.indent(last.head)
	if !alone || toBreak < 0 {
		return e.text[:last.end] + ", " + e.member(holder, value, "", false) + e.text[last.end:]
	}
	before, after := ",", ""
	if e.commaAfter(last) >= 0 {
		before, after = "", ","
	}
	at := inner + toBreak
	return e.text[:last.end] + before + e.text[last.end:at] + e.eol + indent + e.member(holder, value, indent, true) + after + e.text[at:]
}

// Remove takes v out of the object or array that holds it. Comments beside it stay.
func (e Editor) Remove(holder, v *Value) string {
	before, after := e.text[:v.head], e.text[v.end:]
	if comma := e.commaAfter(v); comma >= 0 {
		after = e.text[v.end:comma] + e.text[comma+1:]
	} else if n := len(holder.Children); n > 1 {
		// Plain JSON must stay plain JSON, which allows no comma after the last member.
		comma = e.commaAfter(holder.Children[n-2])
		before = before[:comma] + before[comma+1:]
	}
	trimmedBefore, trimmedAfter := strings.TrimRight(before, " \t"), strings.TrimLeft(after, " \t")
	startsLine := strings.HasSuffix(trimmedBefore, "\n") || strings.HasSuffix(trimmedBefore, "\r")
	switch rest, endsLine := strings.CutPrefix(trimmedAfter, e.eol); {
	case startsLine && endsLine:
		return trimmedBefore + rest
	case startsLine || holder.Children[0] == v:
		return before + trimmedAfter
	}
	return trimmedBefore + after
}

// commaAfter returns the offset of the comma that follows v, or -1.
func (e Editor) commaAfter(v *Value) int {
	p := parser{text: e.text, pos: v.end}
	if p.skip() == nil && p.take(",") {
		return p.pos - 1
	}
	return -1
}

// indent returns the indentation of the line that contains offset, and whether nothing else precedes offset on that
// line.
func (e Editor) indent(offset int) (indent string, alone bool) {
	line := e.text[strings.LastIndexAny(e.text[:offset], "\r\n")+1 : offset]
	rest := strings.TrimLeft(line, " \t")
	return line[:len(line)-len(rest)], rest == ""
}

func (e Editor) member(holder, v *Value, indent string, spread bool) string {
	text := e.format(v, indent, spread)
	if holder.Kind == Array {
		return text
	}
	p := parser{text: v.Key}
	if name, err := p.identifier(); e.bareKeys && err == nil && name == v.Key {
		return name + ": " + text
	}
	return Quote(v.Key) + ": " + text
}

// format writes a value on one line or, with spread, with a line for each member of its objects.
func (e Editor) format(v *Value, indent string, spread bool) string {
	if v.Kind == String {
		return Quote(v.Text)
	}
	if v.Kind != Array && v.Kind != Object {
		return v.Text
	}
	spread = spread && len(v.Children) > 0 && (v.Kind == Object || v.Children[0].Kind == Object)
	members := make([]string, len(v.Children))
	for i, child := range v.Children {
		members[i] = e.member(v, child, indent+e.unit, spread)
	}
	inside := strings.Join(members, ", ")
	if spread {
		next := e.eol + indent + e.unit
		inside = next + strings.Join(members, ","+next) + e.eol + indent
	}
	if v.Kind == Array {
		return "[" + inside + "]"
	}
	return "{" + inside + "}"
}

// Quote returns s as a JSON string.
func Quote(s string) string {
	quoted, _ := texts.JSON(s) // a string always encodes
	return string(quoted)
}
