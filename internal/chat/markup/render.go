package markup

import (
	"strings"

	"chela/internal/chat/channel"
)

// Dialect is a platform's markup, which its adapter supplies. Every field may be nil, and the zero
// Dialect gives plain text. The functions in syntax.go are building blocks for one.
type Dialect struct {
	// Inline renders the spans of text outside blocks of code. They may cover several lines.
	Inline func(spans []Span) string
	// CodeBlock renders a block of code. The language may be empty, and needs no escaping.
	CodeBlock func(code, language string) string
	// Quote marks rendered text as a quotation. If it is nil, each line gets "> " in front.
	Quote func(text string) string
	// Plain makes a part's plain text safe to send, for example by disarming mentions.
	Plain func(text string) string
	// Fits checks a rendered part against any limit that the platform has besides the one on length.
	Fits func(text string) bool
}

func (d Dialect) render(spans []styledSpan) channel.Part {
	var text, plain strings.Builder
	for len(spans) > 0 {
		n, first := 1, spans[0]
		for n < len(spans) && spans[n].block == first.block && spans[n].quoted == first.quoted {
			n++
		}
		marked, bare := d.renderGroup(spans[:n])
		text.WriteString(marked)
		plain.WriteString(bare)
		spans = spans[n:]
	}
	trim := func(s string) string { return strings.TrimLeft(strings.TrimRight(s, " \n"), "\n") }
	part := channel.Part{Text: trim(text.String()), Plain: trim(plain.String())}
	if d.Plain != nil {
		part.Plain = d.Plain(part.Plain)
	}
	return part
}

// renderGroup renders a block of code, a quotation, or the text between those.
func (d Dialect) renderGroup(spans []styledSpan) (marked, plain string) {
	first := spans[0]
	if first.block != 0 && d.CodeBlock != nil {
		return d.CodeBlock(first.text, first.language), first.text
	}
	var bare strings.Builder
	for _, s := range spans {
		bare.WriteString(s.text + Wrap(s.href, s.href != "", " (", ")"))
	}
	if marked, plain = bare.String(), bare.String(); d.Inline != nil {
		marked = d.Inline(exportSpans(spans))
	}
	switch quote := func(s string) string { return "> " + strings.ReplaceAll(s, "\n", "\n> ") }; {
	case !first.quoted || strings.TrimSpace(plain) == "":
		return marked, plain
	case d.Quote != nil:
		return d.Quote(marked), quote(plain)
	default:
		return quote(marked), quote(plain)
	}
}
