package tui

import (
	"fmt"
	"strings"
	"unicode"
)

// The editor shows a paste as a label if it exceeds either of these sizes.
const (
	pasteLines = 10
	pasteBytes = 2000
)

// editor is the message being written. The text area of bubbles is not used: it searches PATH for
// clipboard programs when any command starts, and it turns pasted tabs into spaces.
type editor struct {
	text   string
	cursor int      // It is a byte offset into text.
	pastes []string // It holds pairs of a label and the pasted text.
	files  []attachment
	killed string // It is the last text that was cut, which Ctrl-Y inserts.
}

// value returns the message, with each label replaced by its pasted text.
func (e *editor) value() string { return strings.NewReplacer(e.pastes...).Replace(e.text) }

func (e *editor) set(text string) {
	*e = editor{}
	e.paste(text)
}

func (e *editor) insert(text string) {
	text = sanitize(text)
	e.text, e.cursor = e.text[:e.cursor]+text+e.text[e.cursor:], e.cursor+len(text)
}

func (e *editor) paste(text string) {
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
	if lines := strings.Count(strings.TrimSuffix(text, "\n"), "\n") + 1; lines > pasteLines || len(text) > pasteBytes {
		size := fmt.Sprintf("%d lines", lines)
		if lines == 1 {
			size = fmt.Sprintf("%d bytes", len(text))
		}
		label := fmt.Sprintf("[paste %d: %s]", len(e.pastes)/2+1, size)
		e.pastes, text = append(e.pastes, label, text), label
	}
	e.insert(text)
}

// neighbors returns the offsets one character before and after the cursor. A paste's label counts as one character.
func (e *editor) neighbors(c canvas) (before, after int) {
	before, after = e.cursor, e.cursor
	for at := strings.LastIndexByte(e.text[:max(e.cursor-1, 0)], '\n') + 1; at <= e.cursor && at < len(e.text); at = after {
		unit, _ := c.firstGrapheme(e.text[at:])
		for i := 0; i < len(e.pastes); i += 2 {
			if strings.HasPrefix(e.text[at:], e.pastes[i]) {
				unit = e.pastes[i]
			}
		}
		if after = at + len(unit); at < e.cursor {
			before = at
		}
	}
	return before, after
}

// press handles a key that moves the cursor or deletes text.
func (e *editor) press(c canvas, key string) {
	before, after := e.neighbors(c)
	inWord := func(r rune) bool { return !unicode.IsSpace(r) }
	wordStart := len(strings.TrimRightFunc(strings.TrimRightFunc(e.text[:e.cursor], unicode.IsSpace), inWord))
	wordEnd := len(e.text) - len(strings.TrimLeftFunc(strings.TrimLeftFunc(e.text[e.cursor:], unicode.IsSpace), inWord))
	lineStart := strings.LastIndexByte(e.text[:e.cursor], '\n') + 1
	lineEnd := e.cursor + strings.IndexByte(e.text[e.cursor:]+"\n", '\n')
	switch key {
	case "left", "ctrl+b":
		e.cursor = before
	case "right", "ctrl+f":
		e.cursor = after
	case "alt+left", "ctrl+left", "alt+b":
		e.cursor = wordStart
	case "alt+right", "ctrl+right", "alt+f":
		e.cursor = wordEnd
	case "home", "ctrl+a":
		e.cursor = lineStart
	case "end", "ctrl+e":
		e.cursor = lineEnd
	case "backspace", "shift+backspace", "ctrl+h":
		e.remove(before, e.cursor)
	case "delete", "ctrl+d":
		e.remove(e.cursor, after)
	case "ctrl+w", "alt+backspace", "ctrl+backspace":
		e.killed = e.remove(min(wordStart, before), e.cursor)
	case "alt+d":
		e.killed = e.remove(e.cursor, max(wordEnd, after))
	case "ctrl+u":
		e.killed = e.remove(min(lineStart, before), e.cursor)
	case "ctrl+k":
		e.killed = e.remove(e.cursor, max(lineEnd, after))
	case "ctrl+y":
		e.insert(e.killed)
	}
}

func (e *editor) remove(from, to int) (removed string) {
	removed, e.text, e.cursor = e.text[from:to], e.text[:from]+e.text[to:], from
	return removed
}

// position is where the byte at an offset of the text is on the screen.
type position struct{ offset, x, y int }

// layout wraps the text into rows. It also returns every position that the cursor can take, and its current one.
func (e *editor) layout(c canvas) (rows []string, positions []position, cursor position) {
	var cells []cell
	for text := e.text; text != ""; {
		cluster, width := c.firstGrapheme(text)
		cells, text = append(cells, cell{text: cluster, width: width}), text[len(cluster):]
	}
	cells = append(cells, cell{text: "\n"}) // This is the cursor's position after the last character.
	for at := 0; len(cells) > 0; {
		n := c.fit(cells, true)
		if cells[n].text == "\n" || cells[n].text == " " {
			n++
		}
		start, x := at, 0
		for _, one := range cells[:n] {
			if positions = append(positions, position{at, x, len(rows)}); at <= e.cursor {
				cursor = positions[len(positions)-1]
			}
			at, x = at+len(one.text), x+one.width
		}
		rows, cells = append(rows, c.paint(strings.TrimRight(e.text[start:min(at, len(e.text))], " \n"), plain)), cells[n:]
	}
	return rows, positions, cursor
}

// moveVertically moves the cursor up or down a row, and reports whether there was such a row.
func (e *editor) moveVertically(c canvas, by int) (moved bool) {
	_, positions, cursor := e.layout(c)
	for _, p := range positions {
		if p.y == cursor.y+by && p.x <= cursor.x {
			e.cursor, moved = p.offset, true
		}
	}
	return moved
}
