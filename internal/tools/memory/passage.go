package memory

import (
	"regexp"
	"strings"
	"sync"
	"time"
	"unicode"
	"unicode/utf8"

	"chela/internal/base/texts"
)

const (
	passageBytes = 700 // small enough to show whole, and for any embedding model
	shortBytes   = 60  // a passage under this size says too little alone, and takes in the next line
	overlapBytes = 60  // between the pieces of one long line, so that no word is lost to a cut
	headingBytes = 200
	labelBytes   = 30
)

// passage is the unit that is ranked: a paragraph, a list item, or a line that ends a sentence.
type passage struct {
	first, last int // lines, from 1
	text        string
	heading     string // the heading of its section, if the section began in an earlier passage
	day         string // the ISO date in its heading or at its start, if there is one
	// position counts the passages of a source. It leaps where a new subject begins, so that the passages on the
	// two sides are not neighbours.
	position int
}

// split cuts Markdown into passages.
func split(text string) []passage {
	var s splitter
	number := 0
	for line := range strings.Lines(text) {
		number++
		s.add(number, line)
	}
	s.flush()
	return s.passages
}

// splitter is the state of one call of split.
type splitter struct {
	passages []passage
	open     passage
	body     strings.Builder
	hasProse bool // the open passage has more than headings
	position int

	heading  string
	day      string // from the nearest heading above that has a date
	dayLevel int    // the level of that heading
}

func (s *splitter) flush() {
	if s.open.text = strings.TrimRight(s.body.String(), " \t\n"); s.open.text != "" {
		s.open.position = s.position
		s.passages, s.position = append(s.passages, s.open), s.position+1
	}
	s.body.Reset()
	s.hasProse = false
}

func (s *splitter) add(number int, line string) {
	if strings.TrimSpace(line) == "" {
		if s.body.Len()+len(line) > passageBytes {
			s.flush()
		} else if s.body.Len() > 0 {
			s.body.WriteString(line)
		}
		return
	}
	level, day := headingLevel(line), dayIn(texts.Head(strings.TrimLeft(line, "-*+[( \t"), len(time.DateOnly)))
	if s.body.Len()+len(line) > passageBytes ||
		s.hasProse && (level > 0 || day != "" || s.body.Len() >= shortBytes && !continues(s.body.String(), line)) {
		s.flush()
	}
	if s.body.Len() == 0 {
		s.open = passage{first: number, heading: s.heading, day: s.day}
	}
	if level > 0 {
		s.enterSection(level, line)
	} else if day != "" {
		s.open.day = day
	}
	s.open.last = number
	for len(line) > passageBytes {
		piece := texts.Head(line, passageBytes)
		s.body.WriteString(piece)
		s.flush()
		line = line[len(piece)-len(texts.Tail(piece, overlapBytes)):]
	}
	s.body.WriteString(line)
	s.hasProse = s.hasProse || level == 0
}

func (s *splitter) enterSection(level int, line string) {
	s.heading, s.position = texts.Head(line, headingBytes), s.position+reach
	if day := dayIn(s.heading); day != "" || level <= s.dayLevel {
		s.day, s.dayLevel = day, level
	}
	s.open.heading, s.open.day = "", s.day
}

// headingLevel returns the number of "#" that make a line a heading, or 0.
func headingLevel(line string) int {
	if rest := strings.TrimLeft(line, "#"); strings.HasPrefix(rest, " ") {
		return len(line) - len(rest)
	}
	return 0
}

// continues reports whether line goes on with a sentence that text left unfinished, as in a wrapped paragraph.
func continues(text, line string) bool {
	last, _ := utf8.DecodeLastRuneInString(strings.TrimRight(text, " \n\"')*”"))
	if strings.HasSuffix(text, "\n\n") || unicode.Is(unicode.Sentence_Terminal, last) || labelOf(line) != "" {
		return false
	}
	marker, _, _ := strings.Cut(strings.TrimSpace(line), " ")
	isItem := marker == "-" || marker == "*" || marker == "+" || strings.TrimLeft(marker, "0123456789") == "."
	return !isItem
}

// labelOf returns the few words before a colon at the start of text. They say who speaks or what the line is about,
// as in "Maya: I'll be late" and "- Passport: expires in May".
func labelOf(text string) string {
	head := texts.Head(text, labelBytes)
	at := strings.IndexAny(head, ":：\n")
	if at < 0 || head[at] == '\n' || head[at] == ':' && !strings.HasPrefix(strings.TrimLeft(text[at+1:], "*"), " ") {
		return ""
	}
	return head[:at]
}

var isoDate = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?:19|20)\d\d-\d\d-\d\d`) })

// dayIn returns the first ISO date in text, or "" if it has none or there is no such day.
func dayIn(text string) string {
	day := isoDate().FindString(text)
	if _, err := time.Parse(time.DateOnly, day); err != nil {
		return ""
	}
	return day
}
