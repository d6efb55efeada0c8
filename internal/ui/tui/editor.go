package tui

import (
	"fmt"
	"strings"
	"unicode"
)

// A paste above either size stands in the editor as a label.
const (
	pasteLines = 10
	pasteBytes = 2000
)

// editor is the message being written. The text area of bubbles is not used: it searches PATH for
// clipboard programs when any command starts, and it turns pasted tabs into spaces.
type editor struct {
	text   string
	at     int      // the cursor, in bytes
	pastes []string // pairs of a label and what it stands for
	killed string   // for Ctrl-Y
}

// value is the message, with each paste in its label's place.
func (e *editor) value() string { return strings.NewReplacer(e.pastes...).Replace(e.text) }

func (e *editor) set(text string) {
	*e = editor{}
	e.paste(text)
}

func (e *editor) insert(text string) {
	text = harmless(text)
	e.text, e.at = e.text[:e.at]+text+e.text[e.at:], e.at+len(text)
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

// steps returns the places one character, or one label, before and after the cursor.
func (e *editor) steps(c canvas) (before, after int) {
	before, after = e.at, e.at
	for at := strings.LastIndexByte(e.text[:max(e.at-1, 0)], '\n') + 1; at <= e.at && at < len(e.text); at = after {
		unit, _ := c.first(e.text[at:])
		for i := 0; i < len(e.pastes); i += 2 {
			if strings.HasPrefix(e.text[at:], e.pastes[i]) {
				unit = e.pastes[i]
			}
		}
		if after = at + len(unit); at < e.at {
			before = at
		}
	}
	return before, after
}

// press carries out a key that moves or deletes.
func (e *editor) press(c canvas, key string) {
	before, after := e.steps(c)
	inWord := func(r rune) bool { return !unicode.IsSpace(r) }
	wordStart := len(strings.TrimRightFunc(strings.TrimRightFunc(e.text[:e.at], unicode.IsSpace), inWord))
	wordEnd := len(e.text) - len(strings.TrimLeftFunc(strings.TrimLeftFunc(e.text[e.at:], unicode.IsSpace), inWord))
	lineStart := strings.LastIndexByte(e.text[:e.at], '\n') + 1
	lineEnd := e.at + strings.IndexByte(e.text[e.at:]+"\n", '\n')
	switch key {
	case "left", "ctrl+b":
		e.at = before
	case "right", "ctrl+f":
		e.at = after
	case "alt+left", "ctrl+left", "alt+b":
		e.at = wordStart
	case "alt+right", "ctrl+right", "alt+f":
		e.at = wordEnd
	case "home", "ctrl+a":
		e.at = lineStart
	case "end", "ctrl+e":
		e.at = lineEnd
	case "backspace", "shift+backspace", "ctrl+h":
		e.remove(before, e.at)
	case "delete", "ctrl+d":
		e.remove(e.at, after)
	case "ctrl+w", "alt+backspace", "ctrl+backspace":
		e.killed = e.remove(min(wordStart, before), e.at)
	case "alt+d":
		e.killed = e.remove(e.at, max(wordEnd, after))
	case "ctrl+u":
		e.killed = e.remove(min(lineStart, before), e.at)
	case "ctrl+k":
		e.killed = e.remove(e.at, max(lineEnd, after))
	case "ctrl+y":
		e.insert(e.killed)
	}
}

func (e *editor) remove(from, to int) (removed string) {
	removed, e.text, e.at = e.text[from:to], e.text[:from]+e.text[to:], from
	return removed
}

// place is where a byte of the text is on the screen.
type place struct{ at, x, y int }

// layout wraps the text, and gives every place that the cursor can have.
func (e *editor) layout(c canvas) (rows []string, places []place, cursor place) {
	var cells []cell
	for text := e.text; text != ""; {
		cluster, width := c.first(text)
		cells, text = append(cells, cell{text: cluster, width: width}), text[len(cluster):]
	}
	cells = append(cells, cell{text: "\n"}) // the cursor's place at the end
	for at := 0; len(cells) > 0; {
		n := c.fit(cells, true)
		if cells[n].text == "\n" || cells[n].text == " " {
			n++
		}
		start, x := at, 0
		for _, one := range cells[:n] {
			if places = append(places, place{at, x, len(rows)}); at <= e.at {
				cursor = places[len(places)-1]
			}
			at, x = at+len(one.text), x+one.width
		}
		rows, cells = append(rows, c.paint(strings.TrimRight(e.text[start:min(at, len(e.text))], " \n"), plain)), cells[n:]
	}
	return rows, places, cursor
}

// climb moves the cursor up or down a row, and reports whether there was one.
func (e *editor) climb(c canvas, by int) (moved bool) {
	_, places, cursor := e.layout(c)
	for _, p := range places {
		if p.y == cursor.y+by && p.x <= cursor.x {
			e.at, moved = p.at, true
		}
	}
	return moved
}
