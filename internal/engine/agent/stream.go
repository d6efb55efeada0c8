package agent

import (
	"slices"
	"strings"

	"chela/internal/core/event"
	"chela/internal/core/llm"
	"chela/internal/core/reply"
	"chela/internal/core/work"
)

// stream turns the deltas of one model call into events. It holds text back for as long as that
// could be the silence token, so that no listener ever shows a piece of it.
type stream struct {
	emit  event.Sink
	text  strings.Builder
	sent  int  // bytes of text that listeners have
	shown bool // listeners have been sent something, so a reset must be announced
}

func (s *stream) add(d llm.Delta) {
	switch {
	case d.Reset:
		if s.shown {
			s.emit(event.Event{Kind: event.Reset})
		}
		s.text.Reset()
		s.sent, s.shown = 0, false
	case d.Thinking != "":
		s.shown = true
		s.emit(event.Event{Kind: event.Thinking, Text: d.Thinking})
	default:
		s.text.WriteString(d.Text)
		if s.sent > 0 || !work.MayBeSilent(s.text.String()) {
			s.flush()
		}
	}
}

func (s *stream) flush() {
	piece := s.text.String()[s.sent:]
	if s.sent == 0 {
		piece = strings.TrimLeft(piece, " \t\r\n")
	}
	if piece != "" {
		s.sent, s.shown = s.text.Len(), true
		s.emit(event.Event{Kind: event.Text, Text: piece})
	}
}

// finish releases a short reply, such as "No", that only looked like the start of the token.
func (s *stream) finish() {
	if !work.Silent(s.text.String()) {
		s.flush()
	}
}

// partial is what the user saw of a reply that was cancelled.
func (s *stream) partial() *llm.Message {
	if s.sent == 0 {
		return nil
	}
	return &llm.Message{Role: llm.Assistant, Content: []llm.Block{llm.Text(s.text.String())}, StopReason: llm.StopAborted}
}

// replyText returns the text of m, or "" if the text holds only markers. If the model has decorated the silence token,
// as in "**NO_REPLY**", m is changed to hold the plain token, so that later readers recognise it.
func replyText(m *llm.Message) string {
	text := strings.TrimSpace(m.Text())
	switch said := reply.Parse(text); {
	case said.Text != "" || said.Media != nil || said.Token == text:
		return text
	case said.Token == "":
		return ""
	default:
		isText := func(b llm.Block) bool { return b.Type == llm.TextBlock }
		first := slices.IndexFunc(m.Content, isText)
		m.Content = slices.Insert(slices.DeleteFunc(slices.Clone(m.Content), isText), first, llm.Text(said.Token))
		return said.Token
	}
}
