// Package excerpt collects as much of a document as fits in one result, and says how to read on. The readers of all
// formats write to it.
package excerpt

import (
	"fmt"
	"strings"

	"chela/internal/base/texts"
)

// Selection names a part of a document. The zero value is all of it.
type Selection struct {
	Pages string // of a PDF, a Word document or a presentation, such as "3" or "1,4-6,9-"
	Sheet string // a name, or a number from 1
	Range string // such as "A1:D20", "B:C" or "100:200"
}

// Request says what to read, and how much fits.
type Request struct {
	Selection
	Offset             int  // the first line of the selection to give, from 1
	Limit              int  // the most lines of the selection to give, or 0
	MaxBytes, MaxLines int  // of the text
	Pictures           bool // the model can see them
}

// Section is a page, a slide or a sheet.
type Section struct {
	// Heading stands above the lines, also when reading starts in their middle.
	Heading string
	Lines   []string
	// Picture is a JPEG that goes with the section.
	Picture []byte
	// Resume returns the arguments that read on from a line, counted from 0.
	Resume func(line int) string
}

// Excerpt is the part of a document that was read.
type Excerpt struct {
	Text     string
	Pictures [][]byte
	// Next holds the arguments that read on, such as `pages="7-300"`. It is empty at the end of the selection.
	Next string
}

const (
	maxPictures  = 5
	maxLineBytes = 100_000
)

// Writer builds an Excerpt.
type Writer struct {
	Request
	out     Excerpt
	text    strings.Builder
	lines   int // written, without headings
	used    int // written, with headings
	skipped int
}

// NewWriter returns an empty Writer.
func NewWriter(r Request) *Writer { return &Writer{Request: r} }

// Title writes a line about the whole document.
func (w *Writer) Title(format string, args ...any) { w.write(fmt.Sprintf(format, args...)) }

func (w *Writer) write(text string) {
	w.text.WriteString(text)
	w.text.WriteByte('\n')
	w.used += strings.Count(text, "\n") + 1
}

// Started reports whether a line of a section has been written.
func (w *Writer) Started() bool { return w.lines > 0 }

// Stop ends the excerpt early.
func (w *Writer) Stop(next string) { w.out.Next = next }

// Add writes as much of a section as fits, and reports whether that was all. A section that does not fit is left whole
// for the next call, unless the excerpt would then be less than half full.
func (w *Writer) Add(s Section) bool {
	first := min(max(w.Offset-1-w.skipped, 0), len(s.Lines))
	if w.skipped += first; first > 0 && first == len(s.Lines) {
		return true
	}
	size := len(s.Heading)
	for _, line := range s.Lines[first:] {
		size += len(line) + 1
	}
	if w.Started() && (w.text.Len()+size > w.MaxBytes && w.text.Len() > w.MaxBytes/2 || s.Picture != nil && len(w.out.Pictures) == maxPictures) {
		w.Stop(s.Resume(first))
		return false
	}
	for i := first; i < len(s.Lines); i++ {
		line := s.Lines[i]
		if len(line) > maxLineBytes {
			line = texts.Head(line, maxLineBytes) + " [The rest of this line is left out.]"
		}
		if i == first && s.Heading != "" {
			line = "\n" + s.Heading + "\n" + line
		}
		if w.Started() && (w.text.Len()+len(line) >= w.MaxBytes || w.used+strings.Count(line, "\n") >= w.MaxLines || w.lines == w.Limit) {
			w.Stop(s.Resume(i))
			return false
		}
		w.write(line)
		if w.lines++; i == first && s.Picture != nil {
			w.out.Pictures = append(w.out.Pictures, s.Picture)
		}
	}
	return true
}

// Finish returns what was written.
func (w *Writer) Finish() (Excerpt, error) {
	if !w.Started() && w.skipped > 0 {
		return Excerpt{}, fmt.Errorf("offset %d is past the end, after %s", w.Offset, texts.Count(w.skipped, "line"))
	}
	w.out.Text = strings.ToValidUTF8(strings.TrimRight(w.text.String(), "\n"), "\uFFFD")
	return w.out, nil
}
