// Package modeltext splits a model's raw text into the answer, the reasoning and any tool calls written as text,
// for servers that do not do this themselves. It drops control tokens.
//
// A marker takes effect only outside code, and only where it is not used as a word in a sentence. Elsewhere the
// model is writing about the marker, so it stays in the answer.
package modeltext

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"chela/internal/base/texts"
	"chela/internal/core/llm"
)

const (
	maxMarker  = 256 // bytes that are looked at to recognise a marker
	maxContext = 300 // bytes before a marker that are read as its context
)

// Splitter splits one block of text, and gives the same result however the text is divided into pieces. Once a
// possible tool call starts, the remaining text is held back until Flush.
type Splitter struct {
	Text, Thinking func(string)
	Call           func(Call)
	// WasReasoning is called when the text so far turns out to be reasoning, because the server's template had
	// opened the think tag.
	WasReasoning func()

	Tools         []llm.ToolSpec
	History       []llm.Message // a call that is copied from here is a quotation
	KeepThinkTags bool
	Harmony       bool // the model is gpt-oss

	pending     string          // the start of what may be a marker
	call        strings.Builder // all the text from the start of what may be a call
	blank       strings.Builder // leading white space, which is dropped if a marker follows
	out         []byte          // output not yet passed to a callback
	recent      []byte          // the end of the answer so far
	pos         texts.Position
	inReasoning bool
	trim        bool // white space after a marker is still being skipped
	turnEnded   bool // the last thing written was the end of a turn
	inOtherTurn bool // the model is writing somebody else's turn

	hasAnswer         bool // some text has gone out
	reasoningResolved bool // a closing tag can no longer mean that all before it was reasoning
	lineHasMention    bool // this line has mentioned a marker
	quotesCalls       bool // the answer has quoted a call in tags, so later ones are quotations too
	quotesJSON        bool // the same for calls without tags
}

// Answer returns a whole text without its reasoning and its control tokens.
func Answer(text string) string {
	var answer strings.Builder
	s := Splitter{Text: func(piece string) { answer.WriteString(piece) }, Thinking: func(string) {}, WasReasoning: answer.Reset}
	s.Write(text)
	s.Flush()
	return answer.String()
}

// StartInReasoning makes the text start as reasoning, for a chat template that opens the think tag itself.
func (s *Splitter) StartInReasoning() { s.inReasoning, s.trim = true, true }

// MarkReasoningSeparate records that the server sends reasoning separately from this text. first means that no
// text has arrived yet, so the text does not start inside reasoning either.
func (s *Splitter) MarkReasoningSeparate(first bool) {
	s.reasoningResolved = true
	s.inReasoning = s.inReasoning && !first
}

// Write takes the next piece.
func (s *Splitter) Write(piece string) {
	if s.call.Len() > 0 {
		s.call.WriteString(piece)
		return
	}
	s.split(s.pending+piece, false)
}

// Flush ends the text, and passes on what was held back.
func (s *Splitter) Flush() {
	rest := s.pending + s.call.String()
	s.call.Reset()
	s.split(rest, true)
}

func (s *Splitter) split(rest string, final bool) {
	defer s.flushOutput()
	s.pending = ""
	for rest != "" && !s.inOtherTurn {
		c := texts.Lookahead(rest, maxMarker, final)
		m, mentioned := s.readMarker(&c)
		n := c.At
		switch {
		case c.Undecided():
			s.pending = rest
			return
		case m == startCall || m == startBareCall:
			if !final {
				s.call.WriteString(rest)
				return
			}
			n = s.takeCalls(rest, m == startCall)
		case mentioned:
			s.emit(rest[:n])
			s.lineHasMention, s.reasoningResolved = true, s.reasoningResolved || m == startReasoning
		case m != notMarker:
			s.applyMarker(m)
		default:
			if n = s.plainTextLen(rest); n == len(rest) && !final {
				n = texts.WholeRunes(rest)
				s.pending, rest = rest[n:], rest[:n]
			}
			s.emit(rest[:n])
		}
		rest = rest[n:]
	}
}

// plainTextLen returns the number of bytes before the next place where a marker could start.
func (s *Splitter) plainTextLen(rest string) int {
	if r, size := utf8.DecodeRuneInString(rest); r == '\n' || unicode.IsSpace(r) && s.pos.Last == 0 {
		return size // a call may start the line
	}
	for i := 1; i < len(rest); i++ {
		if b := rest[i]; b == '<' || b == '[' || b == '{' || b == '\n' || b == "◁"[0] || b == 'a' && s.Harmony && s.inReasoning {
			return i
		}
	}
	return len(rest)
}

func (s *Splitter) applyMarker(m marker) {
	switch m {
	case startReasoning, endReasoning:
		s.flushOutput()
		if m == endReasoning && !s.inReasoning && s.hasAnswer && !s.reasoningResolved {
			s.WasReasoning()
			s.hasAnswer, s.pos, s.recent, s.quotesCalls, s.quotesJSON = false, texts.Position{}, nil, false, false
		}
		s.inReasoning, s.reasoningResolved, s.turnEnded = m == startReasoning, true, false
		s.trim = s.inReasoning
	case otherSpeaker:
		s.inOtherTurn = s.turnEnded && s.hasAnswer
	case endOfTurn:
		s.turnEnded = true
	}
	s.blank.Reset()
	s.trim = s.trim || !s.hasAnswer && !s.inReasoning
}

func (s *Splitter) emit(piece string) {
	if s.trim {
		piece = strings.TrimLeftFunc(piece, unicode.IsSpace)
		s.trim = piece == ""
	}
	isBlank := strings.TrimSpace(piece) == ""
	switch {
	case s.inReasoning:
		s.out = append(s.out, piece...)
	case isBlank && (!s.hasAnswer || s.turnEnded):
		s.blank.WriteString(piece)
	default:
		piece = s.blank.String() + piece
		s.blank.Reset()
		s.hasAnswer, s.turnEnded = true, false
		s.lineHasMention = s.lineHasMention && !strings.Contains(piece, "\n")
		s.pos.Advance(piece)
		s.out = append(s.out, piece...)
		if s.recent = append(s.recent, piece...); len(s.recent) > 4*maxContext {
			s.recent = append(s.recent[:0], s.recent[len(s.recent)-maxContext:]...)
		}
	}
}

// precedingText returns the end of the answer so far.
func (s *Splitter) precedingText() string { return string(s.recent[max(len(s.recent)-maxContext, 0):]) }

func (s *Splitter) flushOutput() {
	switch piece := string(s.out); {
	case piece == "":
	case s.inReasoning:
		s.Thinking(piece)
	default:
		s.Text(piece)
	}
	s.out = s.out[:0]
}
