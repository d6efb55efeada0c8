package reply

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"chela/internal/base/texts"
)

// Stream takes the markers out of a reply piece by piece, for a surface that cannot take back what
// it has shown. A MEDIA line becomes a line that names the file. The zero Stream is ready for use.
type Stream struct {
	attaches bool // MEDIA lines are left out
	found    Reply
	held     string // what could yet turn out to be a marker
	place    texts.Position
	begun    bool // more than white space has been shown
	marked   bool // a marker has been taken out
}

// Add returns what may be shown now that piece has come.
func (s *Stream) Add(piece string) string { return s.filter(s.held+piece, false) }

// Flush returns what was held back.
func (s *Stream) Flush() string { return s.filter(s.held, true) }

func (s *Stream) filter(rest string, final bool) string {
	var out strings.Builder
	for rest != "" {
		m, n, undecided := s.next(rest, final)
		if undecided {
			break
		}
		shown := ""
		if n > 0 {
			shown = s.take(m)
		} else {
			n = plainText(rest, s.place.Last == 0)
			if shown = rest[:n]; s.marked && !s.begun {
				shown = strings.TrimLeftFunc(shown, unicode.IsSpace)
			}
		}
		s.begun = s.begun || strings.TrimSpace(shown) != ""
		s.place.Advance(shown)
		out.WriteString(shown)
		rest = rest[n:]
	}
	s.held = rest
	return out.String()
}

// next returns the marker at the start of text and its length, which is 0 if there is none.
func (s *Stream) next(text string, final bool) (m Reply, n int, undecided bool) {
	if !final && !utf8.FullRuneInString(text) {
		return m, 0, true
	}
	if s.place.InCode() {
		return m, 0, false
	}
	for _, kind := range [...]struct {
		longest int
		read    func(*Stream, *texts.Cursor) (Reply, bool)
	}{
		{64, (*Stream).loneToken}, {64, (*Stream).token}, {200, (*Stream).tag}, {400, (*Stream).wrapper},
		{longestLine, (*Stream).media}, {longestLine, (*Stream).preamble},
	} {
		c := texts.Lookahead(text, kind.longest, final)
		if m, ok := kind.read(s, &c); c.Undecided() || ok && c.At < kind.longest {
			return m, c.At, c.Undecided()
		}
	}
	return m, 0, false
}

// plainText returns how many bytes can pass before a marker may start again.
func plainText(text string, atLineStart bool) int {
	r, size := utf8.DecodeRuneInString(text)
	if r == '\n' || atLineStart && unicode.IsSpace(r) {
		return size
	}
	if i := strings.IndexAny(text[size:], "\n[(<*_NHM"); i >= 0 {
		return size + i
	}
	return max(size, texts.WholeRunes(text))
}

// take notes what a marker says, and returns what is shown in its place.
func (s *Stream) take(m Reply) string {
	s.marked = true
	f := &s.found
	f.Current, f.Voice, f.Media = f.Current || m.Current, f.Voice || m.Voice, append(f.Media, m.Media...)
	if m.To != "" {
		f.To = m.To
	}
	if m.Token != "" {
		f.Token = m.Token
	}
	return m.Text
}
