package markup

import (
	"fmt"
	"sort"
	"strings"

	"github.com/yuin/goldmark/ast"
)

// document is the text that a reader sees, and how each stretch of it looks. Being flat, it can be
// cut anywhere, and each piece rendered with its own opening and closing markup.
type document struct {
	text string
	runs []run
}

type run struct {
	end int
	look
}

type look struct {
	bold, italic, struck, code bool
	href                       string

	quoted   bool
	block    int // tells blocks of code apart; 0 outside them
	language string
}

type styledSpan struct {
	text string
	look
}

func (d *document) runAt(at int) int {
	return sort.Search(len(d.runs), func(i int) bool { return d.runs[i].end > at })
}

func (d *document) slice(from, to int) (spans []styledSpan) {
	for i := d.runAt(from); from < to; i++ {
		end := min(d.runs[i].end, to)
		spans, from = append(spans, styledSpan{d.text[from:end], d.runs[i].look}), end
	}
	return spans
}

// builder flattens the tree.
type builder struct {
	source  []byte
	maxHref int

	text   strings.Builder
	runs   []run
	blocks int
	gap    int    // line ends that are owed before the next text
	marker string // the bullet or number that is owed, with its indent
}

func parse(markdown string, maxHref int) *document {
	markdown = strings.ToValidUTF8(strings.TrimPrefix(markdown, "\ufeff"), "\ufffd")
	markdown = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\x00", "\ufffd").Replace(markdown)
	b := &builder{source: []byte(markdown), maxHref: maxHref}
	b.children(parseBlocks(b.source), look{}, "", 2)
	return &document{b.text.String(), b.runs}
}

func (b *builder) write(text string, l look) {
	if text == "" {
		return
	}
	if len(b.runs) > 0 {
		b.add(strings.Repeat("\n", b.gap), look{quoted: l.quoted && b.runs[len(b.runs)-1].quoted})
	}
	b.add(b.marker, look{quoted: l.quoted})
	b.gap, b.marker = 0, ""
	b.add(text, l)
}

func (b *builder) add(text string, l look) {
	b.text.WriteString(text)
	if last := len(b.runs) - 1; last >= 0 && b.runs[last].look == l {
		b.runs[last].end = b.text.Len()
	} else if text != "" {
		b.runs = append(b.runs, run{b.text.Len(), l})
	}
}

// settle writes a marker that has no text to stand beside.
func (b *builder) settle(l look) {
	if marker := b.marker; marker != "" {
		b.marker = ""
		b.write(strings.TrimRight(marker, " "), look{quoted: l.quoted})
		b.gap = 1
	}
}

func (b *builder) children(parent ast.Node, l look, indent string, gap int) {
	for n := parent.FirstChild(); n != nil; n = n.NextSibling() {
		if n != parent.FirstChild() {
			b.gap = gap
		}
		switch n := n.(type) {
		case *ast.Blockquote:
			b.children(n, look{quoted: true}, indent, 2)
		case *ast.List:
			b.list(n, l, indent)
		case *ast.ThematicBreak:
			b.write("———", l)
		case *ast.FencedCodeBlock:
			b.code(b.lines(n), string(n.Language(b.source)), l)
		case *ast.CodeBlock:
			b.code(b.lines(n), "", l)
		case *ast.Heading:
			b.prose(b.lines(n), look{bold: true, quoted: l.quoted}, indent)
		default:
			prose, table := findTable(b.lines(n))
			b.prose(prose, l, indent)
			if len(table) > 0 {
				b.gap = max(b.gap, 1)
				b.code(alignTable(table), "", l)
			}
		}
	}
}

func (b *builder) lines(n ast.Node) []string {
	lines := make([]string, n.Lines().Len())
	for i := range lines {
		segment := n.Lines().At(i)
		lines[i] = strings.TrimSuffix(string(segment.Value(b.source)), "\n")
	}
	return lines
}

func (b *builder) list(list *ast.List, l look, indent string) {
	gap := 2
	if list.IsTight {
		gap = 1
	}
	b.settle(l)
	for item, number := list.FirstChild(), list.Start; item != nil; item, number = item.NextSibling(), number+1 {
		if item != list.FirstChild() {
			b.gap = gap
		}
		b.marker = indent + "• "
		if list.IsOrdered() {
			b.marker = fmt.Sprintf("%s%d. ", indent, number)
		}
		b.children(item, l, indent+"  ", gap)
		b.settle(l)
	}
}

// code stands outside any quote, since not every platform can show one in the other.
func (b *builder) code(lines []string, language string, l look) {
	b.settle(l)
	if len(language) > 20 || strings.Trim(strings.ToLower(language), "abcdefghijklmnopqrstuvwxyz0123456789+#-_.") != "" {
		lines, language = append([]string{language}, lines...), "" // no language's name, so it may be content
	}
	if text := strings.Join(lines, "\n"); strings.TrimSpace(text) != "" {
		b.blocks++
		b.write(text, look{block: b.blocks, language: language})
	}
}

func (b *builder) prose(lines []string, l look, indent string) {
	if len(lines) > 0 && b.marker == "" {
		b.marker = indent
	}
	for _, s := range inlines(strings.Join(lines, "\n"), l, b.maxHref) {
		b.write(strings.ReplaceAll(s.text, "\n", "\n"+indent), s.look)
	}
}
