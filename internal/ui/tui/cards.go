package tui

import (
	"fmt"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"chela/internal/base/texts"
	"chela/internal/core/llm"
	"chela/internal/core/reply"
	"chela/internal/core/tool"
	"chela/internal/tools/toolcatalog"
)

// These are the numbers of lines that a folded card shows of a tool's output and of a diff.
const (
	outputLines = 4
	diffLines   = 16
)

// card is the display of a tool call, with its result once that has arrived.
type card struct {
	call    tool.Call
	subject string
	began   time.Time
	elapsed time.Duration
	result  tool.Result
}

func newCard(call tool.Call) card {
	return card{call: call, subject: texts.Line(Subject(call), 400), began: time.Now()}
}

// Subject returns the argument that says most about a call: the one that the tool declares, or else
// the first with a common name.
func Subject(call tool.Call) string {
	for _, key := range []string{toolcatalog.All().Find(call.Name).MainArgument, "command", "pattern", "query", "path", "url", "task", "action"} {
		if value := gjson.GetBytes(call.Arguments, key); key != "" && value.Type == gjson.String {
			return value.Str
		}
	}
	if string(call.Arguments) == "{}" {
		return ""
	}
	return string(call.Arguments)
}

func (c canvas) cardTitle(toolCard card, marker span) string {
	elapsed := ""
	if toolCard.elapsed >= time.Second {
		elapsed = "  " + toolCard.elapsed.Round(time.Second).String()
	}
	return c.narrowBy(len(elapsed)).line(marker, span{" " + toolCard.call.Name, bold}, span{" " + toolCard.subject, plain}) + c.paint(elapsed, faint)
}

// card draws a finished call, and reports whether it left anything out. With whole set, it draws everything.
func (c canvas) card(toolCard card, whole bool) (lines []string, folded bool) {
	marker, body, limit := span{"✓", green}, fileChanges(toolCard.result), diffLines
	if toolCard.result.Denied {
		marker, body = span{"⊘", yellow}, nil
	} else if toolCard.result.IsError {
		marker, body = span{"✗", red}, nil
	}
	var ending []span
	if len(body) == 0 {
		output := strings.TrimSuffix(strings.TrimSpace(reply.Unwrapped(llm.JoinText(toolCard.result.Content))), "\n[exit code 0]")
		body, limit = spansOf(output, faint), outputLines
		switch last := len(body) - 1; {
		case toolCard.result.IsError && last >= 0: // The last line says how a command ended.
			body, ending = body[:last], []span{{body[last].text, marker.style}}
		case toolCard.call.Name == "read" && last > 0:
			limit = 0
		}
	}
	if folded = !whole && len(body) > limit+1; folded {
		note := moreLines(len(body) - limit)
		if limit == 0 {
			note = fmt.Sprintf("%d lines", len(body))
		}
		body = append(body[:limit], span{note, faint | italic})
	}
	inner := c.narrowBy(4)
	for _, s := range body {
		if whole {
			lines = append(lines, inner.verbatim(s.text, s.style)...)
		} else {
			lines, folded = append(lines, inner.line(s)), folded || len(s.text) > inner.width
		}
	}
	for _, s := range ending {
		lines = append(lines, inner.wrap(span{texts.ElideMiddle(s.text, 600), s.style})...)
	}
	bar := c.paint("  │ ", faint)
	return append([]string{c.cardTitle(toolCard, marker)}, prefixLines(bar, bar, lines)...), folded
}

func spansOf(text string, textStyle style) (spans []span) {
	for line := range strings.Lines(text) {
		spans = append(spans, span{strings.TrimRight(line, "\r\n"), textStyle})
	}
	return spans
}

// fileChanges returns the lines that a call has removed and added, as the file tools report them.
func fileChanges(result tool.Result) (lines []span) {
	const hunkMarker = "@@"
	diffs := gjson.GetBytes(result.Details, "diffs").Array()
	for _, d := range diffs {
		if len(diffs) > 1 {
			lines = append(lines, span{d.Get("path").Str, bold})
		}
		start := len(lines)
		for line := range strings.Lines(d.Get("hunks").Str) {
			if !strings.HasPrefix(line, hunkMarker) {
				lines = append(lines, span{line[:1] + " " + strings.TrimRight(line[1:], "\r\n"), diffStyle(line)})
			} else if len(lines) > start {
				lines = append(lines, span{"⋮", faint})
			}
		}
		if why := d.Get("leftOut").Str; why != "" {
			lines = append(lines, span{"Not all is shown: " + why, faint | italic})
		}
	}
	return lines
}

// diffStyle returns the colour of a line of a unified diff.
func diffStyle(line string) style {
	switch {
	case strings.HasPrefix(line, "+"):
		return green
	case strings.HasPrefix(line, "-"):
		return red
	}
	return faint
}
