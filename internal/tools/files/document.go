package files

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"chela/internal/base/secret"
)

const (
	maxReplacements = 100_000
	maxSearched     = 1 << 32 // bytes: each edit searches the whole file
)

// change replaces the bytes from start to end with text.
type change struct {
	start, end int
	text       string
}

// match is the change that an edit asks for.
type match struct {
	change
	edit int
}

// document is a file's text as read shows it, with every line ending in LF.
type document struct {
	text   string
	crlf   []int // the offsets in text of the line ends that are CRLF in the file
	bareCR bool
}

func newDocument(original string, bareCR bool) document {
	if bareCR {
		return document{text: strings.ReplaceAll(original, "\r", "\n"), bareCR: true}
	}
	doc := document{text: toLF(original)}
	for at := 0; ; {
		i := strings.Index(original[at:], "\r\n")
		if i < 0 {
			return doc
		}
		doc.crlf = append(doc.crlf, at+i-len(doc.crlf))
		at += i + 2
	}
}

// match finds the positions of all edits, and returns them sorted by position.
func (d document) match(ctx context.Context, edits []edit, secrets *secret.Set) ([]match, error) {
	if most := maxSearched / int64(len(d.text)+1); int64(len(edits)) > most {
		return nil, fmt.Errorf("a file of this size takes at most %d edits in a call; split them, or use exec with a stream editor", most)
	}
	var matches []match
	for i, e := range edits {
		name, old, text := "oldText", toLF(e.OldText), toLF(e.NewText)
		if len(edits) > 1 {
			name = fmt.Sprintf("edits[%d].oldText", i)
		}
		if old == "" && d.text != "" {
			return nil, fmt.Errorf("%s is empty; give the text to replace, or use write with append to add at the end", name)
		}
		places := d.find(old, e.ReplaceAll)
		switch {
		case ctx.Err() != nil:
			return nil, errors.New("the run was stopped")
		case len(places) == 0:
			return nil, fmt.Errorf("%s was not found. %s", name, d.hint(old, text, edits[:i], secrets))
		case len(places) > 1 && !e.ReplaceAll:
			return nil, fmt.Errorf("%s occurs more than once, at %s; add lines around it to make it unique, or set replaceAll", name, d.lineList(places))
		case len(matches)+len(places) > maxReplacements || len(places)*len(text) > maxEditBytes:
			return nil, errors.New("that is more than one call may replace (100,000 places, 32 MiB); use exec with a stream editor")
		}
		for _, at := range places {
			matches = append(matches, match{change{at, at + len(old), text}, i})
		}
	}
	slices.SortStableFunc(matches, func(a, b match) int { return a.start - b.start })
	for i := 1; i < len(matches); i++ {
		if a, b := matches[i-1], matches[i]; b.start < a.end {
			return nil, fmt.Errorf("edits[%d] and edits[%d] overlap at %s; merge them into one", a.edit, b.edit, d.lineList([]int{b.start}))
		}
	}
	return matches, nil
}

const maxListed = 10

// find returns the offsets where old starts. Unless all is set, overlapping occurrences count too, because they make
// a match ambiguous.
func (d document) find(old string, all bool) []int {
	var places []int
	step, limit := 1, maxListed
	if all {
		step, limit = max(len(old), 1), maxReplacements
	}
	for at := 0; at <= len(d.text) && len(places) <= limit; {
		i := strings.Index(d.text[at:], old)
		if i < 0 {
			break
		}
		places = append(places, at+i)
		at += i + step
	}
	return places
}

func (d document) lineList(places []int) string {
	var numbers []string
	line, from := 1, 0
	for _, at := range places[:min(len(places), maxListed)] {
		line, from = line+strings.Count(d.text[from:at], "\n"), at
		numbers = append(numbers, strconv.Itoa(line))
	}
	if len(places) > maxListed {
		numbers = append(numbers, "...")
	}
	if numbers = slices.Compact(numbers); len(numbers) == 1 {
		return "line " + numbers[0]
	}
	return "lines " + strings.Join(numbers, ", ")
}

// restore maps a change from the LF text to the original text with its own line ends. It leaves out the prefix and
// the suffix that oldText and newText share.
func (d document) restore(c change) change {
	for c.start < c.end && c.text != "" {
		_, n := utf8.DecodeRuneInString(c.text)
		if !strings.HasPrefix(d.text[c.start:c.end], c.text[:n]) {
			break
		}
		c.start, c.text = c.start+n, c.text[n:]
	}
	for c.start < c.end && c.text != "" {
		_, n := utf8.DecodeLastRuneInString(c.text)
		if !strings.HasSuffix(d.text[c.start:c.end], c.text[len(c.text)-n:]) {
			break
		}
		c.end, c.text = c.end-n, c.text[:len(c.text)-n]
	}
	if d.bareCR {
		c.text = strings.ReplaceAll(c.text, "\n", "\r")
	} else if len(d.crlf) > 0 && strings.Contains(c.text, "\n") {
		c.text = d.withLineEnds(c)
	}
	before, _ := slices.BinarySearch(d.crlf, c.start)
	through, _ := slices.BinarySearch(d.crlf, c.end)
	return change{c.start + before, c.end + through, c.text}
}

// withLineEnds gives each new line the line end of the line that it replaces. If the number of lines changes, an
// unchanged line keeps its line end, and an added line uses that of its neighbour.
func (d document) withLineEnds(c change) string {
	endAt := func(at int) string {
		if _, found := slices.BinarySearch(d.crlf, at); found {
			return "\r\n"
		}
		return "\n"
	}
	var inOrder []string
	byText := map[string][]string{}
	at := c.start
	for line := range strings.Lines(d.text[c.start:c.end]) {
		if at += len(line); strings.HasSuffix(line, "\n") {
			inOrder, byText[line] = append(inOrder, endAt(at-1)), append(byText[line], endAt(at-1))
		}
	}
	var end string
	if next := strings.IndexByte(d.text[c.start:], '\n'); next >= 0 {
		end = endAt(c.start + next)
	} else {
		end = endAt(strings.LastIndexByte(d.text, '\n'))
	}
	var out strings.Builder
	lines := strings.Split(c.text, "\n")
	for i, line := range lines[:len(lines)-1] {
		if len(lines)-1 == len(inOrder) {
			end = inOrder[i]
		} else if ends := byText[line+"\n"]; len(ends) > 0 {
			end, byText[line+"\n"] = ends[0], ends[1:]
		}
		out.WriteString(line)
		out.WriteString(end)
	}
	return out.String() + lines[len(lines)-1]
}
