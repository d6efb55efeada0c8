package secret

import "strings"

// Stream masks text that arrives in pieces, even if a secret is split between pieces.
type Stream struct {
	Set     *Set
	pending string
}

// Add takes the next piece and returns the masked text that is safe to show. It holds back any ending that could
// be the start of a secret.
func (s *Stream) Add(piece string) string {
	text := s.Set.Mask(s.pending + piece)
	n := s.Set.partialSecretStart(text)
	s.pending = text[n:]
	return text[:n]
}

// Flush returns the text that was held back. If the stream was cut off, that text could be most of a secret, so it
// is returned only if it is short.
func (s *Stream) Flush(cutOff bool) string {
	rest := s.pending
	if s.pending = ""; cutOff && len(rest) >= minLength {
		return ""
	}
	return rest
}

// partialSecretStart returns the index of the longest suffix of text that is a prefix of some secret,
// or len(text) if there is none.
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

// MaskTruncated is Mask for text that was truncated, and so may end with the first part of a secret.
func (s *Set) MaskTruncated(text string) string {
	text = s.Mask(text)
	start := strings.TrimRight(text, ".…")
	if n := s.partialSecretStart(start); len(start)-n >= minLength {
		return start[:n] + Placeholder
	}
	return text
}
