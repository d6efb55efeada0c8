package markup

import (
	"strings"
	"sync"
	"unicode/utf8"
)

// zeroWidthSpace separates characters that a platform would read together as markup, where it offers no escape.
const zeroWidthSpace = "\u200b"

var (
	entities = sync.OnceValue(func() *strings.Replacer { return strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;") })
	mentions = sync.OnceValue(func() *strings.Replacer {
		return strings.NewReplacer("@everyone", "@"+zeroWidthSpace+"everyone", "@here", "@"+zeroWidthSpace+"here",
			"@channel", "@"+zeroWidthSpace+"channel", "<@", "<@"+zeroWidthSpace, "<!", "<"+zeroWidthSpace+"!")
	})
)

// Escape replaces &, < and > with their HTML entities.
func Escape(text string) string { return entities().Replace(text) }

// DisarmMentions keeps @everyone, <@id> and the like from notifying anybody. They look the same afterwards.
func DisarmMentions(text string) string { return mentions().Replace(text) }

// DisarmAddress is DisarmMentions for a web address, which has to keep working.
func DisarmAddress(address string) string {
	for _, name := range []string{"everyone", "here", "channel"} {
		address = strings.ReplaceAll(address, "@"+name, "%40"+name)
	}
	return address
}

// BreakFences keeps three backticks in text from opening or closing a block of code.
func BreakFences(text string) string {
	if !strings.Contains(text, "```") {
		return text
	}
	return strings.ReplaceAll(text, "``", "`"+zeroWidthSpace+"`"+zeroWidthSpace)
}

// Wrap puts text between opening and closing if on is true.
func Wrap(text string, on bool, opening, closing string) string {
	if on {
		return opening + text + closing
	}
	return text
}

// Emphasize puts the delimiters for each kind of emphasis that s has on both sides of text.
func Emphasize(text string, s Span, bold, italic, struck string) string {
	return Wrap(Wrap(Wrap(text, s.Struck, struck, struck), s.Italic, italic, italic), s.Bold, bold, bold)
}

// Delimit renders spans for a dialect like Markdown, whose delimiters must touch their text and cannot cross
// a line end. It calls render for each line of a span, without the spaces around it. If the dialect ignores
// a delimiter inside a word, isWord says which characters make up words. Otherwise isWord is nil.
func Delimit(spans []Span, render func(Span) string, isWord func(rune) bool) string {
	isDelimiter := func(r rune) bool { return strings.ContainsRune("*_~`", r) }
	inWord := func(r rune) bool { return isWord != nil && isWord(r) }
	var out strings.Builder
	for _, s := range spans {
		for line := range strings.Lines(s.Text) {
			if s.Text = strings.TrimSpace(line); s.Text == "" {
				out.WriteString(line)
				continue
			}
			before, after, _ := strings.Cut(line, s.Text)
			out.WriteString(before)
			last, _ := utf8.DecodeLastRuneInString(out.String())
			text, delimited := render(s), s.Bold || s.Italic || s.Struck || s.Code
			first, _ := utf8.DecodeRuneInString(text)
			if delimited && (isDelimiter(last) || inWord(last)) || isDelimiter(last) && inWord(first) {
				out.WriteString(zeroWidthSpace)
			}
			out.WriteString(text + after)
		}
	}
	return out.String()
}
