package telegram

import (
	"strings"

	"chela/internal/chat/markup"
)

// maxEntities is how many entities a message may have. Telegram ignores any more, and with them the addresses of links.
const maxEntities = 100

// Dialect is Telegram's HTML. Mentions are left alone, because none reaches a whole chat.
func Dialect() markup.Dialect {
	return markup.Dialect{
		Inline: renderSpans,
		Quote:  func(text string) string { return "<blockquote>" + text + "</blockquote>" },
		CodeBlock: func(code, language string) string {
			return "<pre>" + markup.Wrap(markup.Escape(code), language != "", `<code class="language-`+language+`">`, "</code>") + "</pre>"
		},
		Fits: func(text string) bool { return strings.Count(text, "</") <= maxEntities },
	}
}

func renderSpans(spans []markup.Span) string {
	var out strings.Builder
	for _, s := range spans {
		text := markup.Wrap(markup.Escape(s.Text), s.Code, "<code>", "</code>")
		text = markup.Wrap(text, s.Href != "", `<a href="`+markup.Escape(s.Href)+`">`, "</a>")
		text = markup.Wrap(text, s.Struck, "<s>", "</s>")
		text = markup.Wrap(text, s.Italic, "<i>", "</i>")
		out.WriteString(markup.Wrap(text, s.Bold, "<b>", "</b>"))
	}
	return out.String()
}
