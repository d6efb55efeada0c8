package rank

import (
	"strings"

	"github.com/kljensen/snowball/english"
	"golang.org/x/text/unicode/norm"
)

// Stemmer remembers the stems of the words that it has seen.
type Stemmer map[string]string

// Stem returns the stem of a lower-case English word, without accents. The stem need not be a real word.
func (s Stemmer) Stem(word string) string {
	const maxWordBytes, maxRemembered = 40, 50_000
	if len(word) > maxWordBytes {
		return word
	}
	stem, ok := s[word]
	if !ok {
		stem = english.Stem(norm.NFC.String(strings.Map(dropAccent, norm.NFD.String(word))), true)
		if len(s) < maxRemembered {
			s[strings.Clone(word)] = stem
		}
	}
	return stem
}

func dropAccent(r rune) rune {
	if r >= 0x300 && r <= 0x36f {
		return -1
	}
	return r
}
