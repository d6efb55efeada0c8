package web

import (
	"bytes"
	"context"
	"errors"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	readability "codeberg.org/readeck/go-readability/v2"
	"github.com/JohannesKaufmann/html-to-markdown/v2/converter"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/base"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/commonmark"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/table"
	"golang.org/x/net/html"
	"golang.org/x/net/html/charset"

	"chela/internal/texts"
)

type page struct {
	body        []byte
	contentType string
	address     *url.URL
}

// extract turns a response into text.
func extract(ctx context.Context, p page, article, plain bool) (string, error) {
	kind, _, _ := mime.ParseMediaType(p.contentType) // a bad one is sniffed
	sniffed, _, _ := strings.Cut(http.DetectContentType(p.body), ";")
	switch {
	case !strings.HasPrefix(sniffed, "text/") && !strings.HasPrefix(kind, "text/"):
		return "", errors.New("the response is " + sniffed + ", not text; download it with a command")
	case kind != "text/html" && kind != "application/xhtml+xml" && (kind != "" || sniffed != "text/html"):
		return p.decoded(), nil
	}
	source := p.decoded()
	doc := parsed(source, p.address)
	if doc == nil || plain && !article {
		return tagless(source), nil
	}
	title := ""
	if article {
		// A short result means that the page is no article, and most of it would be lost.
		if found, err := readability.FromDocument(doc, p.address); err == nil && found.Node != nil {
			var b strings.Builder
			if title = found.Title(); html.Render(&b, found.Node) == nil && len(tagless(b.String())) > 500 {
				source = b.String()
			}
		}
	}
	if title != "" {
		title = "Title: " + texts.Line(title, 300) + "\n\n"
	}
	if plain {
		return title + tagless(source), nil
	}
	markdown := converter.NewConverter(converter.WithPlugins(base.NewBasePlugin(), commonmark.NewCommonmarkPlugin(),
		table.NewTablePlugin(table.WithHeaderPromotion(true), table.WithNewlineBehavior(table.NewlineBehaviorPreserve),
			table.WithCellPaddingBehavior(table.CellPaddingBehaviorMinimal))))
	doc, err := html.Parse(strings.NewReader(source))
	if err != nil {
		return "", err
	}
	lighten(doc)
	text, err := markdown.ConvertNode(doc, converter.WithDomain(p.address.String()), converter.WithContext(ctx))
	return title + string(text), err
}

// lighten drops inline pictures, and the spans by which a small table could become a vast one.
func lighten(doc *html.Node) {
	for n := range doc.Descendants() {
		n.Attr = slices.DeleteFunc(n.Attr, func(a html.Attribute) bool {
			return strings.HasPrefix(a.Val, "data:") || (a.Key == "colspan" || a.Key == "rowspan") && len(a.Val) > 1
		})
	}
}

func (p page) decoded() string {
	encoding, name, certain := charset.DetermineEncoding(p.body, p.contentType)
	if !certain && (name == "windows-1252" || name == "utf-8") { // nothing was declared
		whole := p.body
		for cut := 0; cut < utf8.UTFMax && cut <= len(whole); cut++ { // the size limit may have split a character
			if utf8.Valid(whole[:len(whole)-cut]) && (cut == 0 || !utf8.FullRune(whole[len(whole)-cut:])) {
				return texts.Guess(whole[:len(whole)-cut])
			}
		}
		return texts.Guess(whole)
	}
	text, err := encoding.NewDecoder().Bytes(p.body)
	if err != nil {
		return texts.Guess(p.body)
	}
	return string(bytes.TrimPrefix(text, []byte("\uFEFF")))
}

// tagless gives the words of some HTML, a line for each block.
func tagless(source string) string {
	var b strings.Builder
	tokens, hidden := html.NewTokenizer(strings.NewReader(source)), false
	for kind := tokens.Next(); kind != html.ErrorToken; kind = tokens.Next() {
		if kind == html.TextToken {
			if !hidden {
				b.Write(tokens.Text())
			}
			continue
		}
		name, _ := tokens.TagName()
		switch string(name) {
		case "script", "style", "noscript":
			hidden = kind == html.StartTagToken
		case "td", "th":
			b.WriteByte(' ')
		case "p", "div", "br", "li", "tr", "title", "pre", "h1", "h2", "h3", "h4", "h5", "h6":
			b.WriteByte('\n')
		}
	}
	var lines []string
	for line := range strings.Lines(b.String()) {
		if words := strings.Fields(line); len(words) > 0 {
			lines = append(lines, strings.Join(words, " "))
		}
	}
	return strings.Join(lines, "\n")
}
