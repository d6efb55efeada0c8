package tui

import (
	"slices"
	"strings"

	"chela/internal/base/texts"
	"chela/internal/chat/markup"
	"chela/internal/core/reply"
)

// What is still open is laid out again for each frame, so these bound the cost of a piece.
const (
	longestLine  = 4 << 10
	longestProse = 2 << 10
	longestTable = 32 << 10 // its columns are as wide as their widest cell, so it has to wait
	previewRows  = 16
)

// stream turns a reply that comes in pieces into lines that are final. It cuts the text where later
// text cannot change the look: at empty lines, list items, headings and each line of code.
type stream struct {
	tags  reply.Stream
	fence reply.Fence

	line   string   // the unfinished one
	block  []string // the finished lines that are not final
	size   int      // of block, in bytes
	margin int      // of the block or the code, if that belongs to a list
	inList bool
	joined bool // no empty line is owed before the next one
}

// markdown lays out a whole text. Like a stream's, its lines begin with an empty one.
func (c canvas) markdown(text string) []string {
	var s stream
	return append(s.add(c, text), s.end(c)...)
}

// add takes a piece, and returns the lines that have become final.
func (s *stream) add(c canvas, piece string) (lines []string) {
	for part := range strings.Lines(s.tags.Add(harmless(piece))) {
		rest, ended := strings.CutSuffix(part, "\n")
		for s.line += rest; len(s.line) > longestLine; {
			head := texts.Head(s.line, longestLine)
			if space := strings.LastIndexByte(head, ' '); space > longestLine/2 {
				head = head[:space+1]
			}
			lines, s.line = append(lines, s.take(c, head)...), s.line[len(head):]
		}
		if ended {
			lines, s.line = append(lines, s.take(c, s.line)...), ""
		}
	}
	return lines
}

// end returns the rest, and leaves the stream ready for another reply.
func (s *stream) end(c canvas) []string {
	s.line += s.tags.Flush()
	lines := s.rest(c)
	if s.fence.Open() {
		lines = append(lines, s.place(c, c.codeBottom())...)
	}
	*s = stream{}
	return lines
}

// preview is how the open part looks so far.
func (s *stream) preview(c canvas) []string {
	trial := *s
	if trial.block = slices.Clone(lastOf(s.block, previewRows)); len(s.block) > previewRows && s.inTable() {
		copy(trial.block, s.block[:2])
	}
	return trial.rest(c)
}

func (s *stream) rest(c canvas) (lines []string) {
	if s.line != "" {
		lines = s.take(c, s.line)
	}
	return append(lines, s.flush(c)...)
}

func (s *stream) take(c canvas, line string) (lines []string) {
	bare := strings.TrimLeft(line, " \t")
	indent := len(strings.ReplaceAll(line[:len(line)-len(bare)], "\t", tab))
	if s.fence.Open() {
		if indent < s.margin+4 && s.fence.Advance(line) {
			return s.place(c, c.codeBottom())
		}
		return s.place(c, c.less(s.indent(c)).code(dedent(line, s.margin))...)
	}
	if strings.TrimSpace(bare) == "" {
		lines = s.flush(c)
		s.joined = false
		return lines
	}
	marker, isCode := listMarker(bare), indent >= 4 && !s.inList
	var fence reply.Fence
	opens := !isCode && fence.Advance(bare[len(marker):])
	startsTable := strings.HasPrefix(bare, "|") && len(s.block) > 0 && !strings.Contains(s.block[len(s.block)-1], "|")
	if len(s.block) == 0 || !isCode && (opens || marker != "" || startsTable || strings.HasPrefix(bare, "#")) {
		lines = s.flush(c)
		if s.inList, s.margin = !isCode && (marker != "" || s.inList && indent > 0), 0; s.inList || opens {
			s.margin = indent
		}
	}
	if opens {
		if marker != "" {
			s.block = []string{marker}
			lines = append(lines, s.flush(c)...)
		}
		s.fence, s.margin = fence, indent+len(marker)
		return append(lines, s.place(c, c.less(s.indent(c)).codeTop(strings.TrimLeft(bare[len(marker):], "`~ ")))...)
	}
	s.block, s.size = append(s.block, dedent(line, s.margin)), s.size+len(line)
	switch table := s.inTable(); {
	case table && s.size > longestTable:
		header := slices.Clone(s.block[:2])
		lines = append(lines, s.flush(c)...)
		s.block, s.joined = header, false
	case !table && s.size > longestProse:
		lines = append(lines, s.flush(c)...)
	}
	return lines
}

func (s *stream) inTable() bool {
	return len(s.block) > 1 && strings.Contains(s.block[1], "|") && strings.Trim(s.block[1], "|:- \t") == ""
}

func (s *stream) flush(c canvas) []string {
	if len(s.block) == 0 {
		return nil
	}
	lines := c.less(s.indent(c)).blocks(markup.Blocks(strings.Join(s.block, "\n")), min(s.margin, 1))
	s.block, s.size = nil, 0
	return s.place(c, lines...)
}

// indent is the margin on the screen, where half of a line is kept for the text.
func (s *stream) indent(c canvas) int { return min(s.margin, c.width/2) }

// place gives lines their margin, and the empty line that is owed.
func (s *stream) place(c canvas, lines ...string) []string {
	margin := strings.Repeat(" ", s.indent(c))
	if lines = hang(margin, margin, lines); !s.joined && len(lines) > 0 {
		s.joined = true
		return append([]string{""}, lines...)
	}
	return lines
}

// listMarker returns the bullet or number, and its space, with which a line begins an item.
func listMarker(line string) string {
	digits := len(line) - len(strings.TrimLeft(line, "0123456789"))
	signs := "-*+"
	if digits > 0 {
		signs = ".)"
	}
	if digits > 9 || len(line) < digits+2 || strings.IndexByte(signs, line[digits]) < 0 || line[digits+1] != ' ' {
		return ""
	}
	return line[:digits+2]
}

func dedent(line string, columns int) string {
	for ; columns > 0 && line != "" && (line[0] == ' ' || line[0] == '\t'); line = line[1:] {
		if columns--; line[0] == '\t' {
			columns -= len(tab) - 1
		}
	}
	return line
}
