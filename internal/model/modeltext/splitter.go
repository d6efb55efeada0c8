// Package modeltext takes apart the text of a model whose server has not done so: into the answer,
// reasoning, and tool calls that are written as text. Control tokens are left out.
//
// A marker counts only outside code, and only where it is not a word of a sentence. Elsewhere the
// model is writing about it, and it stays in the answer.
package modeltext

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"chela/internal/base/texts"
	"chela/internal/core/llm"
)

const (
	maxMarker = 256 // bytes that are looked at to recognise a marker
	maxLead   = 300 // bytes before a marker that are read as its context
)

// Splitter takes apart one block of text, with the same result however it is cut into pieces.
// Text from the start of what may be a tool call is held back until Flush.
type Splitter struct {
	Text, Thinking func(string)
	Call           func(Call)
	// WasReasoning says that the text so far was reasoning: the server's template had opened the tag.
	WasReasoning func()

	Tools         []llm.ToolSpec
	History       []llm.Message // a call that is copied from here is a quotation
	KeepThinkTags bool
	Harmony       bool // the model is gpt-oss

	held    string          // the start of what may be a marker
	call    strings.Builder // all the text from the start of what may be a call
	blank   strings.Builder // white space before anything else, which a marker would void
	out     []byte          // not yet passed on
	recent  []byte          // the end of the answer so far
	place   texts.Position
	inside  bool // in reasoning
	trim    bool // white space after a marker is still being skipped
	ended   bool // the last thing written was the end of a turn
	overrun bool // the model is writing somebody else's turn

	answered    bool // some text has gone out
	settled     bool // a closing tag can no longer mean that all before it was reasoning
	quotesLine  bool // this line has mentioned a marker
	quotesCalls bool // the answer has quoted a call in tags, so later ones are quotations too
	quotesJSON  bool // the same for calls without tags
}

// Answer returns a whole text without its reasoning and its control tokens.
func Answer(text string) string {
	var answer strings.Builder
	s := Splitter{Text: func(piece string) { answer.WriteString(piece) }, Thinking: func(string) {}, WasReasoning: answer.Reset}
	s.Write(text)
	s.Flush()
	return answer.String()
}

// StartInReasoning is for a template that has opened the think tag itself.
func (s *Splitter) StartInReasoning() { s.inside, s.trim = true, true }

// MarkReasoningSeparate says that the reasoning has come apart from this text. With first, none of the text has
// come yet, so it does not start in reasoning either.
func (s *Splitter) MarkReasoningSeparate(first bool) {
	s.settled = true
	s.inside = s.inside && !first
}

// Write takes the next piece.
func (s *Splitter) Write(piece string) {
	if s.call.Len() > 0 {
		s.call.WriteString(piece)
		return
	}
	s.split(s.held+piece, false)
}

// Flush ends the text, and passes on what was held back.
func (s *Splitter) Flush() {
	rest := s.held + s.call.String()
	s.call.Reset()
	s.split(rest, true)
}

func (s *Splitter) split(rest string, final bool) {
	defer s.send()
	s.held = ""
	for rest != "" && !s.overrun {
		c := texts.Lookahead(rest, maxMarker, final)
		m, mentioned := s.readMarker(&c)
		n := c.At
		switch {
		case c.Undecided():
			s.held = rest
			return
		case m == startCall || m == startBareCall:
			if !final {
				s.call.WriteString(rest)
				return
			}
			n = s.takeCalls(rest, m == startCall)
		case mentioned:
			s.emit(rest[:n])
			s.quotesLine, s.settled = true, s.settled || m == startReasoning
		case m != notMarker:
			s.obey(m)
		default:
			if n = s.plainText(rest); n == len(rest) && !final {
				n = texts.WholeRunes(rest)
				s.held, rest = rest[n:], rest[:n]
			}
			s.emit(rest[:n])
		}
		rest = rest[n:]
	}
}

// plainText returns how many bytes can pass before a marker may start again.
func (s *Splitter) plainText(rest string) int {
	if r, size := utf8.DecodeRuneInString(rest); r == '\n' || unicode.IsSpace(r) && s.place.Last == 0 {
		return size // a call may start the line
	}
	for i := 1; i < len(rest); i++ {
		if b := rest[i]; b == '<' || b == '[' || b == '{' || b == '\n' || b == "◁"[0] || b == 'a' && s.Harmony && s.inside {
			return i
		}
	}
	return len(rest)
}

func (s *Splitter) obey(m marker) {
	switch m {
	case startReasoning, endReasoning:
		s.send()
		if m == endReasoning && !s.inside && s.answered && !s.settled {
			s.WasReasoning()
			s.answered, s.place, s.recent, s.quotesCalls, s.quotesJSON = false, texts.Position{}, nil, false, false
		}
		s.inside, s.settled, s.ended = m == startReasoning, true, false
		s.trim = s.inside
	case otherSpeaker:
		s.overrun = s.ended && s.answered
	case endOfTurn:
		s.ended = true
	default:
	}
	s.blank.Reset()
	s.trim = s.trim || !s.answered && !s.inside
}

func (s *Splitter) emit(piece string) {
	if s.trim {
		piece = strings.TrimLeftFunc(piece, unicode.IsSpace)
		s.trim = piece == ""
	}
	isBlank := strings.TrimSpace(piece) == ""
	switch {
	case s.inside:
		s.out = append(s.out, piece...)
	case isBlank && (!s.answered || s.ended):
		s.blank.WriteString(piece)
	default:
		piece = s.blank.String() + piece
		s.blank.Reset()
		s.answered, s.ended = true, false
		s.quotesLine = s.quotesLine && !strings.Contains(piece, "\n")
		s.place.Advance(piece)
		s.out = append(s.out, piece...)
		if s.recent = append(s.recent, piece...); len(s.recent) > 4*maxLead {
			s.recent = append(s.recent[:0], s.recent[len(s.recent)-maxLead:]...)
		}
	}
}

// lead returns the end of the answer so far.
func (s *Splitter) lead() string { return string(s.recent[max(len(s.recent)-maxLead, 0):]) }

func (s *Splitter) send() {
	switch piece := string(s.out); {
	case piece == "":
	case s.inside:
		s.Thinking(piece)
	default:
		s.Text(piece)
	}
	s.out = s.out[:0]
}
