package secret

import "strings"

// Stream masks a text that comes in pieces, wherever they break.
type Stream struct {
	Set     *Set
	pending string
}

// Add returns what may be shown now that piece has come: all but an end that could begin a secret.
func (s *Stream) Add(piece string) string {
	text := s.Set.Mask(s.pending + piece)
	n := s.Set.partialSecretStart(text)
	s.pending = text[n:]
	return text[:n]
}

// Flush returns what was held back. Of a text that was cut off, that could be most of a secret, so only a little is returned.
func (s *Stream) Flush(cutOff bool) string {
	rest := s.pending
	if s.pending = ""; cutOff && len(rest) >= minLength {
		return ""
	}
	return rest
}

// partialSecretStart returns where the longest end of text starts that a secret begins with, or its length.
func (s *Set) partialSecretStart(text string) int {
	first := len(text)
	if s == nil {
		return first
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, v := range s.values {
		for i := max(len(text)-len(v), 0); i < first; i++ {
			if text[i] == v[0] && strings.HasPrefix(v, text[i:]) {
				first = i
			}
		}
	}
	return first
}

// MaskTruncated is Mask for the start of a longer text, which may end in the first part of a secret.
func (s *Set) MaskTruncated(text string) string {
	text = s.Mask(text)
	start := strings.TrimRight(text, ".…")
	if n := s.partialSecretStart(start); len(start)-n >= minLength {
		return start[:n] + Placeholder
	}
	return text
}
