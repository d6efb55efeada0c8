package markup

import "strings"

// HTML is the dialect of the platforms that take a few HTML tags. It leaves line ends as they are.
func HTML() Dialect {
	return Dialect{
		Inline: renderHTML,
		Quote:  func(text string) string { return "<blockquote>" + text + "</blockquote>" },
		CodeBlock: func(code, language string) string {
			return "<pre>" + Wrap(Escape(code), language != "", `<code class="language-`+language+`">`, "</code>") + "</pre>"
		},
	}
}

func renderHTML(spans []Span) string {
	var out strings.Builder
	for _, s := range spans {
		text := Wrap(Escape(s.Text), s.Code, "<code>", "</code>")
		text = Wrap(text, s.Href != "", `<a href="`+Escape(s.Href)+`">`, "</a>")
		text = Wrap(text, s.Struck, "<s>", "</s>")
		text = Wrap(text, s.Italic, "<i>", "</i>")
		out.WriteString(Wrap(text, s.Bold, "<b>", "</b>"))
	}
	return out.String()
}
