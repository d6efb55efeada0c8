package wire

import (
	"strings"
)

// surrogates rejoins a UTF-16 surrogate pair that a server split between two events. Servers that count text in
// UTF-16 do this to emoji, and each half alone would be decoded as U+FFFD.
type surrogates struct {
	pending string // the escaped high surrogate that ended a string in an earlier event
}

// rejoin moves a high surrogate from the end of a string in event to the start of the string in a later event that
// holds its low surrogate. The event must be valid JSON. A high surrogate that is never completed is dropped.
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
