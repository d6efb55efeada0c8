package memory

import (
	"strings"

	"chela/internal/base/texts"
)

const (
	passageBytes = 700 // small enough to show whole, and for any embedding model
	overlapBytes = 60  // between the pieces of one long line, so that no word is lost to a cut
	headingBytes = 200
)

// passage is the unit that is ranked and cited.
type passage struct {
	first, last int // lines, from 1
	text        string
	heading     string // the heading of its section, if the section began in an earlier passage
}

// split cuts Markdown into passages at headings, at blank lines where it can, and else by size.
func split(text string) []passage {
	var (
		passages []passage
		open     passage
		body     strings.Builder
		heading  string
		hasProse bool
	)
	flush := func() {
		if open.text = strings.TrimRight(body.String(), " \t\n"); open.text != "" {
			passages = append(passages, open)
		}
		body.Reset()
		hasProse = false
	}
	number := 0
	for line := range strings.Lines(text) {
		number++
		blank := strings.TrimSpace(line) == ""
		isHeading := strings.HasPrefix(line, "#") && strings.HasPrefix(strings.TrimLeft(line, "#"), " ")
		if isHeading && hasProse || blank && body.Len() > passageBytes/2 || body.Len()+len(line) > passageBytes {
			flush()
		}
		if isHeading {
			heading = ""
		}
		if body.Len() == 0 {
			if blank {
				continue
			}
			open = passage{first: number, heading: heading}
		}
		if isHeading {
			heading = texts.Head(line, headingBytes)
		}
		if !blank {
			open.last = number
		}
		for len(line) > passageBytes {
			piece := texts.Head(line, passageBytes)
			body.WriteString(piece)
			flush()
			line = line[len(piece)-len(texts.Tail(piece, overlapBytes)):]
		}
		body.WriteString(line)
		hasProse = hasProse || !blank && !isHeading
	}
	flush()
	return passages
}
