package files

import (
	"context"
	"fmt"
	"strings"

	"chela/internal/base/texts"
	"chela/internal/tools/toolkit"
)

// searchResults collects the lines of a search, up to its limits.
type searchResults struct {
	limits toolkit.Limits
	limit  int // the most hits to collect
	lines  []string
	bytes  int
	hits   int
	full   bool
}

// add appends a line and reports whether there was room for it. Lines of context do not count as hits.
func (f *searchResults) add(line string, hit bool) bool {
	line = strings.ToValidUTF8(line, "\uFFFD")
	if f.full = f.full || (hit && f.hits == f.limit) || len(f.lines) == f.limits.Lines || (f.bytes+len(line) > f.limits.Bytes && f.hits > 0); f.full {
		return false
	}
	f.lines, f.bytes = append(f.lines, line), f.bytes+len(line)+1
	if hit {
		f.hits++
	}
	return true
}

// report returns the results, with a note for each reason why they may be incomplete.
func (f *searchResults) report(ctx context.Context, w *walker, none string) string {
	lines := f.lines
	if len(lines) == 0 {
		if lines = append(lines, none); w.ignored > 0 {
			lines = append(lines, "[What .gitignore excludes was skipped; set includeIgnored to search it too.]")
		}
	}
	switch {
	case f.full && f.hits == f.limit:
		lines = append(lines, fmt.Sprintf("[Stopped at %d; there are more. Narrow the search or raise limit.]", f.hits))
	case f.full:
		lines = append(lines, fmt.Sprintf("[Stopped at %d, as the result is full. Narrow the search.]", f.hits))
	case ctx.Err() != nil:
		lines = append(lines, "[The search was stopped before its end. Give a narrower path.]")
	}
	if w.unreadable > 0 {
		lines = append(lines, fmt.Sprintf("[%s could not be read.]", texts.Count(w.unreadable, "path")))
	}
	return strings.Join(lines, "\n")
}

// skippedBytes is the room for one note on skipped files.
const skippedBytes = 320

// skipped counts the files that a search could not fully read for one reason, and keeps the first few names.
type skipped struct {
	names []string
	count int
}

func (s *skipped) add(name string) {
	const roomForNames = 200
	if s.count++; s.count == 1 || len(strings.Join(s.names, ", "))+len(name) < roomForNames {
		s.names = append(s.names, texts.Tail(name, roomForNames))
	}
}

func (s *skipped) note(why string) string {
	if s.count == 0 {
		return ""
	}
	more := ""
	if s.count > len(s.names) {
		more = fmt.Sprintf(" and %d more", s.count-len(s.names))
	}
	return fmt.Sprintf("\n[%s: %s%s]", why, strings.Join(s.names, ", "), more)
}
