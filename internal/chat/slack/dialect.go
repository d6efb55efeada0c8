package slack

import (
	"strings"
	"unicode"

	"chela/internal/chat/markup"
)

// maxEditBytes is the longest text that Slack accepts in an edit. The first part of any reply may be sent as one.
const maxEditBytes = 4000

// Dialect is Slack's mrkdwn.
func Dialect() markup.Dialect {
	return markup.Dialect{
		Inline: func(spans []markup.Span) string {
			isWord := func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }
			return markup.BreakFences(markup.DisarmMentions(markup.Delimit(spans, renderSpan, isWord)))
		},
		CodeBlock: func(code, _ string) string { return "```\n" + markup.BreakFences(markup.Escape(code)) + "\n```" },
		Plain:     markup.DisarmMentions,
		Fits:      func(text string) bool { return len(text) <= maxEditBytes },
	}
}

func renderSpan(s markup.Span) string {
	text := markup.Wrap(markup.Escape(s.Text), s.Code && !strings.Contains(s.Text, "`"), "`", "`")
	text = markup.Wrap(text, s.Href != "", "<"+markup.Escape(markup.DisarmAddress(s.Href))+"|", ">")
	return markup.Emphasize(text, s, "*", "_", "~")
}
