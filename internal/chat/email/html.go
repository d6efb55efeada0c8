package email

import (
	"strings"
	"unicode"

	"golang.org/x/net/html"
)

// htmlToText writes HTML as a client writes the plain form of a mail, with > before quoted lines, so that one set of rules trims
// both. It builds no tree, and so takes linear time on any input.
func htmlToText(source string) string {
	var w textWriter
	for tokens := html.NewTokenizer(strings.NewReader(source)); ; {
		switch kind := tokens.Next(); kind {
		case html.ErrorToken:
			w.endLine()
			return strings.TrimSpace(w.out.String())
		case html.TextToken:
			w.text(string(tokens.Text()))
		case html.StartTagToken, html.SelfClosingTagToken, html.EndTagToken:
			w.tag(tokens.Token(), kind != html.EndTagToken)
		default:
		}
	}
}

type textWriter struct {
	out, line    strings.Builder
	quotes       int
	hidden, pre  bool
	space, blank bool // a space is due; the last line was empty
	href, label  string
}

func (w *textWriter) tag(token html.Token, opens bool) {
	switch token.Data {
	case "script", "style", "title":
		w.hidden = opens
	case "br":
		w.newLine()
	case "div", "tr", "table", "ul", "ol", "dt", "dd":
		w.endLine()
	case "p", "h1", "h2", "h3", "h4", "h5", "h6", "pre":
		w.endLine()
		w.newLine()
		w.pre = opens && token.Data == "pre"
	case "hr":
		w.endLine()
		w.text(strings.Repeat("_", 16))
		w.endLine()
	case "blockquote":
		if w.endLine(); opens {
			w.quotes++
		} else {
			w.quotes = max(w.quotes-1, 0)
		}
	case "li":
		if w.endLine(); opens {
			w.text("- ")
		}
	case "td", "th":
		if opens && w.line.Len() > 0 {
			w.text(" | ")
		}
	case "img":
		w.text(attribute(token, "alt"))
	case "a":
		href := w.href
		if w.href = ""; strings.HasPrefix(href, "http") && letters(href) != letters(w.label) {
			w.text(" (" + href + ")")
		}
		w.href, w.label = attribute(token, "href"), ""
	}
}

func attribute(token html.Token, name string) string {
	for _, a := range token.Attr {
		if a.Key == name {
			return a.Val
		}
	}
	return ""
}

func (w *textWriter) text(text string) {
	if w.hidden {
		return
	}
	if w.href != "" && w.label == "" {
		w.label = text
	}
	for _, r := range text {
		switch {
		case w.pre && r == '\n':
			w.newLine()
		case !w.pre && unicode.IsSpace(r):
			w.space = w.line.Len() > 0
		default:
			if w.space {
				w.line.WriteByte(' ')
			}
			w.line.WriteRune(r)
			w.space = false
		}
	}
}

func (w *textWriter) endLine() {
	if w.line.Len() > 0 {
		w.newLine()
	}
}

// newLine writes at most one empty line in a row.
func (w *textWriter) newLine() {
	line := w.line.String()
	if line == "--" && w.space {
		line = signatureLine
	}
	if line != "" || !w.blank {
		w.out.WriteString(quotePrefix(w.quotes) + line + "\n")
	}
	w.line.Reset()
	w.space, w.blank = false, line == ""
}
