package texts

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Position tracks Markdown as it is written, well enough to tell whether the next character is inside code and
// where it falls in its sentence. The zero Position is the start of a text.
type Position struct {
	Last   rune // the last character of this line that is not white space, or 0
	Spaced bool // white space follows Last

	word       [12]byte // the start of the ASCII word that ends in Last, in lower case
	wordLength int

	hasText       bool // the line has more than list or quotation markers
	runChar       rune // the character of the current run of backticks or tildes
	runLength     int  // the length of that run
	runStartsLine bool // the run began its line
	codeChar      rune // the character that opened the current code, or 0
	codeRunLength int
	fence         bool // the current code is a fenced block, not an inline span
	inBlock       bool // the fenced block's first line has ended
}

// Advance moves past text, which must not end inside a character.
func (p *Position) Advance(text string) {
	for _, r := range text {
		if r != p.runChar {
			p.endRun()
		}
		switch r {
		case '\n':
			p.Last, p.Spaced, p.hasText, p.inBlock = 0, false, false, p.fence
			if !p.fence {
				p.codeChar = 0
			}
			continue
		case ' ', '\t', '\r':
			p.Spaced = true
			continue
		case '`', '~':
			if p.runLength++; p.runLength == 1 {
				p.runChar, p.runStartsLine = r, !p.hasText
			}
		}
		p.trackWord(r)
		p.Last, p.Spaced = r, false
		p.hasText = p.hasText || !strings.ContainsRune("-*+>.)0123456789", r)
	}
}

func (p *Position) trackWord(r rune) {
	letter := r < utf8.RuneSelf && unicode.IsLetter(r)
	if p.Spaced || p.Last == 0 || !letter {
		p.wordLength = 0
	}
	if letter && p.wordLength < len(p.word) {
		p.word[p.wordLength] = lower(byte(r))
		p.wordLength++
	}
}

func (p *Position) endRun() {
	fence := p.runStartsLine && p.runLength >= 3
	switch {
	case p.runLength == 0:
		return
	case p.codeChar == 0 && (fence || p.runChar == '`'):
		p.codeChar, p.codeRunLength, p.fence = p.runChar, p.runLength, fence
	case p.codeChar == p.runChar && (!p.inBlock && p.runLength == p.codeRunLength || fence && p.runLength >= p.codeRunLength):
		p.codeChar, p.fence, p.inBlock = 0, false, false
	}
	p.runChar, p.runLength = 0, 0
}

// InCode reports whether what follows is in a block or a span of code.
func (p Position) InCode() bool {
	p.endRun()
	return p.codeChar != 0
}

// AfterListMarker reports whether the line so far is only a bullet, an item's number or the mark of a quotation.
func (p Position) AfterListMarker() bool { return p.Last != 0 && !p.hasText && p.Spaced }

// AtSentenceStart reports whether a sentence could start here: on a new line, or after a full stop or an emoji.
func (p Position) AtSentenceStart() bool {
	return p.Last == 0 || !p.AfterListMarker() && (strings.ContainsRune(".!?…。！？\ufe0f", p.Last) || unicode.Is(unicode.So, p.Last))
}

// NeedsObject reports whether the line so far ends in one of the given words, or in an English word that cannot
// end a sentence, as in "it closes with ". The sentence is then talking about whatever comes next.
func (p Position) NeedsObject(more ...string) bool {
	if !p.Spaced || p.Last == 0 {
		return false
	}
	switch word := string(p.word[:p.wordLength]); word {
	case "a", "an", "the", "and", "or", "as", "like", "with", "in", "inside", "within", "into", "between", "of", "by", "called",
		"use", "uses", "using", "write", "writes", "emit", "emits", "output", "outputs", "tag", "tags", "token", "tokens", "marker":
		return true
	default:
		return slices.Contains(more, word)
	}
}

// WholeRunes returns the length of text without a last character that is still incomplete.
func WholeRunes(text string) int {
	for i := len(text) - 1; i >= 0 && i > len(text)-utf8.UTFMax; i-- {
		if utf8.RuneStart(text[i]) {
			if !utf8.FullRuneInString(text[i:]) {
				return i
			}
			break
		}
	}
	return len(text)
}
