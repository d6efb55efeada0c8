package wire

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// splitter separates reasoning in <think> tags from the answer, however the text is cut into pieces.
//
// A tag is markup only outside code, and where a sentence could start or a thought follows it at
// once. Elsewhere the model is writing about the tag, and it stays in the answer.
type splitter struct {
	text, thinking func(string)
	// recant says that the text so far was reasoning: the server's template had opened the tag.
	recant func()

	held     string          // the start of what may be a tag
	blank    strings.Builder // white space before anything else, which a tag would void
	inside   bool
	trim     bool // white space after a tag is still being skipped
	answered bool // some text has gone out
	settled  bool // a closing tag can no longer mean that all before it was reasoning

	last      rune // the last character on this line that is not white space, or 0
	spaced    bool // white space follows last
	tick      rune // the character of the current run of backticks or tildes
	run       int  // the length of that run
	runAtEdge bool // the run began its line
	code      rune // what opened the code that the text is in, or 0
	codeRun   int
	fenced    bool
}

func (s *splitter) write(piece string) { s.split(s.held+piece, false) }

func (s *splitter) flush() { s.split(s.held, true) }

func (s *splitter) split(rest string, final bool) {
	s.held = ""
	for rest != "" {
		i := nextTag(rest)
		if i < 0 {
			i = len(rest)
			if !final {
				i = wholeRunes(rest)
			}
			s.emit(rest[:i])
			s.held = rest[i:]
			return
		}
		s.emit(rest[:i])
		rest = rest[i:]
		tag, undecided := matchTag(rest)
		if undecided && !final {
			s.held = rest
			return
		}
		if tag == "" || !s.markup(tag, rest[len(tag):]) {
			tag = "<"
			s.emit(tag)
		}
		rest = rest[len(tag):]
	}
}

// nextTag returns where a tag may start, or -1. Any other "<" is no reason to cut a piece in two.
func nextTag(text string) int {
	for i := range len(text) {
		if text[i] != '<' {
			continue
		}
		if tag, undecided := matchTag(text[i:]); tag != "" || undecided {
			return i
		}
	}
	return -1
}

// wholeRunes returns the length of text without a last character that is still incomplete.
func wholeRunes(text string) int {
	for i := len(text) - 1; i >= 0 && i > len(text)-utf8.UTFMax; i-- {
		if utf8.RuneStart(text[i]) {
			if !utf8.FullRuneInString(text[i:]) {
				return i
			}
			break
		}
	}
	return len(text)
}

// matchTag finds a tag at the start of text. It is undecided until the byte after the tag is known.
func matchTag(text string) (tag string, undecided bool) {
	for _, candidate := range [...]string{"<think>", "</think>", "<thinking>", "</thinking>"} {
		if strings.HasPrefix(text, candidate) {
			tag = candidate
		}
		undecided = undecided || strings.HasPrefix(candidate, text)
	}
	return tag, undecided
}

// markup acts on a tag and reports true, unless the tag is part of the text.
func (s *splitter) markup(tag, after string) bool {
	closing := tag[1] == '/'
	s.endRun()
	atBreak := s.last == 0 || strings.ContainsRune(".!?。！？", s.last)
	switch {
	case s.inside && !closing:
		if !s.trim {
			return false
		}
	case s.inside, !s.answered:
	case s.code != 0:
		return false
	case !closing:
		if s.settled = true; !startsThought(after) && (!atBreak || strings.HasPrefix(after, " ")) {
			return false
		}
	default:
		quoted := s.spaced || strings.ContainsRune(`"'(“`, s.last)
		if s.settled || quoted && !atBreak && !strings.HasPrefix(after, "\n") {
			return false
		}
		s.recant()
		s.answered, s.last, s.spaced = false, 0, false
	}
	s.blank.Reset()
	s.inside, s.settled = !closing, true
	s.trim = s.inside || !s.answered
	return true
}

// startsThought goes by ASCII alone: in a script without spaces, a word follows a quoted tag too.
func startsThought(after string) bool {
	return after != "" && (after[0] == '\n' || after[0] < utf8.RuneSelf && unicode.In(rune(after[0]), unicode.Letter, unicode.Digit))
}

func (s *splitter) emit(piece string) {
	if s.trim {
		piece = strings.TrimLeftFunc(piece, unicode.IsSpace)
		s.trim = piece == ""
	}
	switch {
	case piece == "":
	case s.inside:
		s.thinking(piece)
	case !s.answered && strings.TrimSpace(piece) == "":
		s.blank.WriteString(piece)
	default:
		piece = s.blank.String() + piece
		s.blank.Reset()
		s.answered = true
		s.follow(piece)
		s.text(piece)
	}
}

// follow tracks as much of Markdown as it takes to know whether the text is in code.
func (s *splitter) follow(piece string) {
	for _, r := range piece {
		if r != s.tick {
			s.endRun()
		}
		switch r {
		case '\n':
			s.last, s.spaced = 0, false
			if !s.fenced {
				s.code = 0
			}
			continue
		case ' ', '\t', '\r':
			s.spaced = true
			continue
		case '`', '~':
			if s.run++; s.run == 1 {
				s.tick, s.runAtEdge = r, s.last == 0
			}
		}
		s.last, s.spaced = r, false
	}
}

func (s *splitter) endRun() {
	fence := s.runAtEdge && s.run >= 3
	switch {
	case s.run == 0:
		return
	case s.code == 0 && (fence || s.tick == '`'):
		s.code, s.codeRun, s.fenced = s.tick, s.run, fence
	case s.code == s.tick && (s.run == s.codeRun || fence && s.run > s.codeRun):
		s.code, s.fenced = 0, false
	}
	s.tick, s.run = 0, 0
}
