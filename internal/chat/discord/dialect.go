package discord

import (
	"strings"

	"chela/internal/chat/markup"
)

// Dialect is Discord's Markdown.
func Dialect() markup.Dialect {
	return markup.Dialect{
		Inline: func(spans []markup.Span) string { return markup.DisarmMentions(markup.Delimit(spans, renderSpan, nil)) },
		CodeBlock: func(code, language string) string {
			return "```" + language + "\n" + markup.BreakFences(code) + "\n```"
		},
		Plain: markup.DisarmMentions,
	}
}

func renderSpan(s markup.Span) string {
	switch {
	case s.Code && !strings.Contains(s.Text, "`"):
		return "`" + s.Text + "`"
	case s.Code && !strings.Contains(s.Text, "``"):
		return "`` " + s.Text + " ``"
	}
	text := markup.Wrap(escape(s.Text, s.Href == ""), s.Href != "", "[", "]("+markup.DisarmAddress(s.Href)+")")
	return markup.Emphasize(text, s, "**", "*", "~~")
}

// escape puts a backslash before each character of a line that Discord would read as markup. With
// keepAddresses it skips bare addresses, where Discord would take the backslash as part of the address.
func escape(line string, keepAddresses bool) string {
	var b strings.Builder
	for i := 0; i < len(line); i++ {
		if rest := line[i:]; keepAddresses && (strings.HasPrefix(rest, "https://") || strings.HasPrefix(rest, "http://")) {
			if end := strings.IndexAny(rest, " \t<>[]`*|\\"); end >= 0 {
				rest = rest[:end]
			}
			b.WriteString(markup.DisarmAddress(rest))
			i += len(rest) - 1
			continue
		}
		if strings.IndexByte("\\*_~|`[]", line[i]) >= 0 || i == 0 && strings.IndexByte("#>-", line[i]) >= 0 {
			b.WriteByte('\\')
		}
		b.WriteByte(line[i])
	}
	return b.String()
}
