package reply

import "strings"

// Stream takes the tags out of a reply piece by piece, for a surface that cannot take back what it
// has shown. MEDIA lines stay. The zero Stream is ready for use.
type Stream struct {
	fence  Fence
	held   string // what could yet turn out to be a tag
	head   string // the start of the line, as shown
	last   string // stands for the character before held
	inCode bool
}

// Add returns what may be shown now that piece has come.
func (s *Stream) Add(piece string) string {
	var out strings.Builder
	for part := range strings.Lines(piece) {
		s.held += part
		if strings.HasSuffix(part, "\n") {
			out.WriteString(s.Flush())
			s.fence.Cross(s.head)
			*s = Stream{fence: s.fence}
			continue
		}
		// A closed tag waits too, for the spaces that go with it.
		n := len(strings.TrimSuffix(s.held, "["))
		if open := strings.LastIndex(s.held, "[["); open >= 0 && len(s.held)-open < longestTag {
			if _, after, _ := strings.Cut(s.held[open:], "]]"); strings.Trim(after, " ") == "" {
				n = open
			}
		}
		out.WriteString(s.release(n))
	}
	return out.String()
}

// Flush returns what was held back.
func (s *Stream) Flush() string { return s.release(len(s.held)) }

func (s *Stream) release(n int) string {
	const enoughOfALine = 256
	text := s.held[:n]
	s.held = s.held[n:]
	if !s.fence.Open() {
		before := s.last
		if s.inCode {
			before = "`" + before
		}
		text = new(Reply).withoutTags(before + text)[len(before):]
	}
	if text != "" {
		s.last = "."
		if strings.HasSuffix(text, " ") {
			s.last = " "
		}
	}
	s.inCode = s.inCode != (strings.Count(text, "`")%2 == 1)
	s.head += text[:min(len(text), enoughOfALine-len(s.head))]
	return text
}
