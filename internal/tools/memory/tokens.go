package memory

import (
	"iter"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"chela/internal/base/rank"
)

// script is a class of characters that are cut into tokens in the same way.
type script int

const (
	separator script = iota
	spaced           // words stand between spaces
	han
	hiragana
	katakana // and the other scripts that spell words out with no spaces between them
	hangul
)

func scriptOf(r rune) script {
	switch {
	case r >= 'a' && r <= 'z', r >= '0' && r <= '9':
		return spaced
	case r < utf8.RuneSelf, !unicode.In(r, unicode.L, unicode.N, unicode.M), unicode.Is(unicode.Variation_Selector, r):
		return separator
	case unicode.Is(unicode.Han, r):
		return han
	case unicode.Is(unicode.Hiragana, r):
		return hiragana
	case r == 'ー', unicode.In(r, unicode.Katakana, unicode.Thai, unicode.Lao, unicode.Khmer):
		return katakana
	case unicode.Is(unicode.Hangul, r):
		return hangul
	default:
		return spaced
	}
}

// fold removes the differences of letter case and width.
func fold(text string) string { return strings.ToLower(norm.NFKC.String(text)) }

// runs yields the stretches of folded text that are in one script, separators included.
func runs(text string) iter.Seq2[script, string] {
	return func(yield func(script, string) bool) {
		start, current := 0, separator
		for i, r := range text {
			if next := scriptOf(r); next != current {
				if i > start && !yield(current, text[start:i]) {
					return
				}
				start, current = i, next
			}
		}
		if start < len(text) {
			yield(current, text[start:])
		}
	}
}

// tokensOf returns the tokens by which a text is indexed. They are the stems of its words. In scripts where words
// cannot be separated without a dictionary, they are each character and each pair of characters.
func tokensOf(s rank.Stemmer, text string) []string {
	var tokens []string
	for script, run := range runs(fold(text)) {
		switch script {
		case separator:
		case spaced:
			if stem := s.Stem(run); stem != "" {
				tokens = append(tokens, stem)
			}
		default:
			tokens = append(append(tokens, strings.Split(run, "")...), pairs(run)...)
		}
	}
	return tokens
}

// pairs returns each two neighbouring characters of run.
func pairs(run string) []string {
	var all []string
	chars := strings.Split(run, "")
	for i := 1; i < len(chars); i++ {
		all = append(all, chars[i-1]+chars[i])
	}
	return all
}
