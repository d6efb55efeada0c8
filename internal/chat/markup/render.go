package markup

import (
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"chela/internal/chat/channel"
)

// invisible is a zero-width space. It parts characters that a platform would read as one sign, where it has no escape.
const invisible = "\u200b"

var (
	entities = sync.OnceValue(func() *strings.Replacer { return strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;") })
	pings    = sync.OnceValue(func() *strings.Replacer {
		return strings.NewReplacer("@everyone", "@"+invisible+"everyone", "@here", "@"+invisible+"here",
			"@channel", "@"+invisible+"channel", "<@", "<@"+invisible, "<!", "<"+invisible+"!")
	})
)

// Escape makes text safe in Telegram's and Slack's markup, which reserve the same three characters.
func Escape(text string) string { return entities().Replace(text) }

func (s Style) render(spans []span) channel.Part {
	var text, plain strings.Builder
	for len(spans) > 0 {
		n, first := 1, spans[0]
		for n < len(spans) && spans[n].block == first.block && spans[n].quoted == first.quoted {
			n++
		}
		marked, bare := s.group(spans[:n])
		text.WriteString(marked)
		plain.WriteString(bare)
		spans = spans[n:]
	}
	trim := func(s string) string { return strings.TrimLeft(strings.TrimRight(s, " \n"), "\n") }
	return channel.Part{Text: trim(text.String()), Plain: s.quiet(trim(plain.String()))}
}

// group renders a block of code, a quote, or what lies between those.
func (s Style) group(spans []span) (marked, plain string) {
	if first := spans[0]; first.block != 0 {
		return s.fenced(first.text, first.language), first.text
	}
	var text, bare strings.Builder
	for _, one := range spans {
		bare.WriteString(one.text)
		if one.href != "" {
			bare.WriteString(" (" + one.href + ")")
		}
		if s == TelegramHTML {
			text.WriteString(tagged(one))
		} else {
			s.delimit(&text, one)
		}
	}
	marked, plain = s.quiet(text.String()), bare.String()
	if s == SlackMrkdwn {
		marked = unfenced(marked)
	}
	switch quote := func(s string) string { return "> " + strings.ReplaceAll(s, "\n", "\n> ") }; {
	case !spans[0].quoted || strings.TrimSpace(plain) == "":
		return marked, plain
	case s == TelegramHTML:
		return "<blockquote>" + marked + "</blockquote>", quote(plain)
	default:
		return quote(marked), quote(plain)
	}
}

// quiet disarms mentions. Telegram has none that reaches a whole chat.
func (s Style) quiet(text string) string {
	if s == TelegramHTML {
		return text
	}
	return pings().Replace(text)
}

func unfenced(text string) string {
	if !strings.Contains(text, "```") {
		return text
	}
	return strings.ReplaceAll(text, "``", "`"+invisible+"`"+invisible)
}

func (s Style) fenced(code, language string) string {
	switch {
	case s == DiscordMarkdown:
		return "```" + language + "\n" + unfenced(code) + "\n```"
	case s == SlackMrkdwn:
		return "```\n" + unfenced(Escape(code)) + "\n```"
	case language == "":
		return "<pre>" + Escape(code) + "</pre>"
	default:
		return `<pre><code class="language-` + language + `">` + Escape(code) + "</code></pre>"
	}
}

func wrap(text string, on bool, opening, closing string) string {
	if on {
		return opening + text + closing
	}
	return text
}

func tagged(s span) string {
	text := wrap(Escape(s.text), s.code, "<code>", "</code>")
	text = wrap(text, s.href != "", `<a href="`+Escape(s.href)+`">`, "</a>")
	return wrap(wrap(wrap(text, s.struck, "<s>", "</s>"), s.italic, "<i>", "</i>"), s.bold, "<b>", "</b>")
}

// delimit writes a span for the styles whose marks must touch their text, and end with the line.
func (s Style) delimit(out *strings.Builder, one span) {
	for line := range strings.Lines(one.text) {
		core := strings.TrimSpace(line)
		if core == "" {
			out.WriteString(line)
			continue
		}
		before, after, _ := strings.Cut(line, core)
		out.WriteString(before)
		last, _ := utf8.DecodeLastRuneInString(out.String())
		text, marked := s.inline(core, one.look), one.bold || one.italic || one.struck || one.code
		first, _ := utf8.DecodeRuneInString(text)
		isMark := func(r rune) bool { return strings.ContainsRune("*_~`", r) }
		isWord := func(r rune) bool { return s == SlackMrkdwn && (unicode.IsLetter(r) || unicode.IsDigit(r)) }
		if marked && (isMark(last) || isWord(last)) || isMark(last) && isWord(first) {
			out.WriteString(invisible)
		}
		out.WriteString(text + after)
	}
}

func (s Style) inline(text string, l look) string {
	ticks := strings.Contains(text, "`")
	if s == SlackMrkdwn {
		text = wrap(Escape(text), l.code && !ticks, "`", "`")
		text = wrap(text, l.href != "", "<"+Escape(quietAddress(l.href))+"|", ">")
		return wrap(wrap(wrap(text, l.struck, "~", "~"), l.italic, "_", "_"), l.bold, "*", "*")
	}
	switch {
	case l.code && !ticks:
		return "`" + text + "`"
	case l.code && !strings.Contains(text, "``"):
		return "`` " + text + " ``"
	}
	text = wrap(backslashed(text, l.href == ""), l.href != "", "[", "]("+quietAddress(l.href)+")")
	return wrap(wrap(wrap(text, l.struck, "~~", "~~"), l.italic, "*", "*"), l.bold, "**", "**")
}

// quietAddress disarms a mention in an address in a way that leaves the address working.
func quietAddress(address string) string {
	for _, name := range []string{"everyone", "here", "channel"} {
		address = strings.ReplaceAll(address, "@"+name, "%40"+name)
	}
	return address
}

// backslashed escapes a line for Discord, which would take a backslash in a bare address as part of it.
func backslashed(line string, keepAddresses bool) string {
	var b strings.Builder
	for i := 0; i < len(line); i++ {
		if rest := line[i:]; keepAddresses && (strings.HasPrefix(rest, "https://") || strings.HasPrefix(rest, "http://")) {
			if end := strings.IndexAny(rest, " \t<>[]`*|\\"); end >= 0 {
				rest = rest[:end]
			}
			b.WriteString(quietAddress(rest))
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
