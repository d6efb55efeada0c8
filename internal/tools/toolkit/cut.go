package toolkit

import (
	"cmp"
	"fmt"
	"strings"

	"chela/internal/base/texts"
	"chela/internal/core/tool"
)

// Limits bounds the text of one result.
type Limits struct{ Bytes, Lines int }

// LimitsFor returns the limits of a call.
func LimitsFor(place tool.Place, call tool.Call) Limits {
	limits := Limits{Bytes: cmp.Or(max(place.MaxBytes, 0), 50_000), Lines: cmp.Or(max(place.MaxLines, 0), 2000)}
	if call.MaxBytes > 0 {
		limits.Bytes = min(limits.Bytes, call.MaxBytes)
	}
	return limits
}

// Minus lowers the limits, to leave room for a tool's own notes.
func (l Limits) Minus(bytes, lines int) Limits {
	return Limits{Bytes: max(l.Bytes-bytes, l.Bytes/4, 8), Lines: max(l.Lines-lines, 1)}
}

// Fits reports whether text is within the limits.
func (l Limits) Fits(text string) bool {
	return len(text) <= l.Bytes && strings.Count(strings.TrimSuffix(text, "\n"), "\n") < l.Lines
}

// Cut shortens a text that is over the limits. It keeps the start and the end, and puts a note between them that
// says how much is missing, followed by advice.
func (l Limits) Cut(text, advice string) string {
	return l.Join(text, text, -int64(len(text)), advice)
}

// Join is like Cut for a text of which only the head and the tail are available. gap is the number of bytes between
// them.
func (l Limits) Join(head, tail string, gap int64, advice string) string {
	total := int64(len(head)+len(tail)) + gap
	note := func(missing int64) string {
		return fmt.Sprintf("\n[... %d of %d bytes left out.%s]\n", missing, total, advice)
	}
	if len(note(total)) > l.Bytes*4/5 {
		advice = ""
	}
	room, lines := l.Bytes-len(note(total)), l.Lines-1
	if room < 0 {
		return cmp.Or(texts.Head(firstLines(head, l.Lines), l.Bytes), ".")
	}
	head = firstLines(texts.Head(head, room/2), lines/2)
	tail = lastLines(texts.Tail(tail, room-len(head)), lines-lines/2)
	// Cut at a line boundary, unless that would lose much text.
	if i := strings.LastIndexByte(head, '\n'); i >= len(head)*3/4 {
		head = head[:i+1]
	}
	if i := strings.IndexByte(tail, '\n'); i >= 0 && i < len(tail)/4 {
		tail = tail[i+1:]
	}
	middle := note(total - int64(len(head)+len(tail)))
	if head == "" || strings.HasSuffix(head, "\n") {
		middle = middle[1:]
	}
	return head + middle + tail
}

func firstLines(text string, n int) string {
	end := 0
	for range n {
		i := strings.IndexByte(text[end:], '\n')
		if i < 0 {
			return text
		}
		end += i + 1
	}
	return text[:end]
}

func lastLines(text string, n int) string {
	if n <= 0 {
		return ""
	}
	start := len(strings.TrimSuffix(text, "\n"))
	for range n {
		if start = strings.LastIndexByte(text[:start], '\n'); start < 0 {
			return text
		}
	}
	return text[start+1:]
}
