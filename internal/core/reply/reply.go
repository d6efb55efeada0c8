// Package reply removes chela's own markers from a model's text: the tags that say how to send a reply, the tokens
// that mean "stay silent", and the labels that a model copies from its input.
//
// A marker is left alone if it is inside code or if the sentence is talking about it.
package reply

import "strings"

// Reply is a model's text with its markers parsed.
type Reply struct {
	Text    string
	Current bool   // quote the message being answered
	To      string // the id of a message to quote
	Voice   bool
	Media   []string // paths or addresses, as written
	Token   string   // NO_REPLY or HEARTBEAT_OK, if the text held one
}

// Parse parses a complete reply for a surface that can attach files.
func Parse(text string) Reply {
	s := Stream{canAttach: true}
	text = s.Add(text) + s.Flush()
	s.parsed.Text = strings.TrimSpace(text)
	return s.parsed
}

// Partial returns the part of an unfinished reply that is safe to show. It holds back any ending that
// could still become a marker.
func Partial(text string) string {
	s := Stream{canAttach: true}
	return strings.TrimSpace(s.Add(text))
}

// Shown returns the text of a complete reply for a surface that cannot attach files. It equals the
// output of a Stream.
func Shown(text string) string {
	var s Stream
	return strings.TrimSpace(s.Add(text) + s.Flush())
}

// Unwrapped returns a tool's result or a webhook's message without the lines that tell a model that
// it is untrusted.
func Unwrapped(text string) string {
	if !strings.Contains(text, "<<<UNTRUSTED ") {
		return text
	}
	var out strings.Builder
	for line := range strings.Lines(text) {
		wraps := strings.HasPrefix(line, "<<<UNTRUSTED ") || strings.HasPrefix(line, "<<<END UNTRUSTED ")
		if !wraps && !isWarning(line) {
			out.WriteString(line)
		}
	}
	return strings.TrimSuffix(out.String(), "\n")
}
