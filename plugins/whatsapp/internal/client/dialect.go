package client

import (
	"strings"
	"unicode"

	"chela/internal/chat/markup"
)

// dialect is WhatsApp's markup. It has no escapes and no links with a text of their own.
func dialect() markup.Dialect {
	return markup.Dialect{
		Inline: func(spans []markup.Span) string {
			isWord := func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }
			return markup.BreakFences(markup.Delimit(spans, renderSpan, isWord))
		},
		CodeBlock: func(code, _ string) string { return "```" + markup.BreakFences(code) + "```" },
	}
}

func renderSpan(s markup.Span) string {
	text := markup.Wrap(s.Text, s.Code && !strings.Contains(s.Text, "`"), "`", "`")
	return markup.Emphasize(text, s, "*", "_", "~") + markup.Wrap(s.Href, s.Href != "", " (", ")")
}
