package wire

import (
	"strings"
)

// surrogates rejoins a character that a server cut in two between events. Those that count text in
// UTF-16 do it to emoji, and each half alone would be read as U+FFFD.
type surrogates struct {
	pending string // the escape of a first half that ended a string of the last such event
}

// rejoin moves a first half from the end of a string in event, which is valid JSON, to where its
// second half starts a string in a later one. A half that nothing completes is dropped.
func (s *surrogates) rejoin(event string) string {
	if !strings.Contains(event, `\ud`) && !strings.Contains(event, `\uD`) {
		return event
	}
	var out strings.Builder
	waiting := s.pending
	s.pending = ""
	for {
		at := strings.IndexByte(event, '\\')
		if at < 0 {
			return out.String() + event
		}
		end := at + len(`\n`)
		if event[at+1] == 'u' {
			end = at + len(`\u0000`)
		}
		before, escape, rest := event[:at], event[at:end], event[end:]
		out.WriteString(before)
		switch code := strings.ToLower(escape); {
		case `\ud800` <= code && code <= `\udbff` && rest[0] == '"':
			s.pending = escape
		case `\udc00` <= code && code <= `\udfff` && strings.HasSuffix(before, `"`):
			out.WriteString(waiting + escape)
		default:
			out.WriteString(escape)
		}
		event = rest
	}
}
