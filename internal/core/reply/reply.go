// Package reply takes chela's own markers out of a model's text: the tags that say how a reply is to
// be sent, the tokens of silence, and what a model copies from the wrapping of its input.
//
// A marker in code, or one that a sentence speaks of, stays.
package reply

import "strings"

// Reply is a model's text, taken apart.
type Reply struct {
	Text    string
	Current bool   // quote the message that is being answered
	To      string // quote this message
	Voice   bool
	Media   []string // paths or addresses, as written
	Token   string   // NO_REPLY or HEARTBEAT_OK, if the text held one
}

// Parse takes a reply apart, for a surface that can attach its files.
func Parse(text string) Reply {
	s := Stream{canAttach: true}
	text = s.Add(text) + s.Flush()
	s.parsed.Text = strings.TrimSpace(text)
	return s.parsed
}

// Partial returns what may be shown of a reply that is still being written: nothing that could yet
// turn out to be a marker.
func Partial(text string) string {
	s := Stream{canAttach: true}
	return strings.TrimSpace(s.Add(text))
}

// Shown returns a reply for a surface that has only text, as a Stream shows it.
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
