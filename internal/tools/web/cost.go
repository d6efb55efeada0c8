package web

import (
	"net/url"
	"strings"

	"golang.org/x/net/html"
)

const (
	// maxEffort is some seconds' work at most. A long article takes a fraction of it.
	maxEffort  = 1 << 26
	cellEffort = 64
	copyEffort = 4 // for a byte that is written out
	maxCopies  = 300_000
)

// parsed returns a page's tree, or nil if that or its Markdown would cost far more than its size
// suggests. This spares the known kinds of costly page the wait for the child's limit on time.
func parsed(source string, address *url.URL) *html.Node {
	if copies(source) > maxCopies {
		return nil
	}
	doc, err := html.Parse(strings.NewReader(source))
	if err != nil { // it is nested too deeply
		return nil
	}
	e := effort{base: int64(len(address.String()))}
	if e.add(doc, 0, 0); e.total > maxEffort {
		return nil
	}
	return doc
}

// copies estimates the nodes that a parser adds, since it opens what was left bold or the like anew in each block.
func copies(source string) (total int) {
	merges := 0
	const same = 3 // of those that have no attributes, no more are kept
	tokens, open, all := html.NewTokenizer(strings.NewReader(source)), map[string]int{}, 0
	for kind := tokens.Next(); kind != html.ErrorToken; kind = tokens.Next() {
		name, hasAttributes := tokens.TagName()
		switch tag := string(name); tag {
		case "":
		case "html", "body": // each one's attributes are merged into the first's
			total, merges = total+merges, merges+1
		case "b", "big", "code", "em", "font", "i", "nobr", "s", "small", "strike", "strong", "tt", "u":
			if kind == html.EndTagToken && open[tag] > 0 {
				open[tag], all = open[tag]-1, all-1
			} else if kind != html.EndTagToken && (hasAttributes || open[tag] < same) {
				open[tag], all = open[tag]+1, all+1
			}
		default:
			total += all
		}
	}
	return total
}

// effort adds up the work of conversion. Every row of a table is padded to the widest, a span shifts the
// cells behind it, each level of nesting goes over all that is inside it, and each "[" has its "]" looked for.
type effort struct {
	total, spans, brackets int64
	base                   int64 // the length of what relative addresses are joined to
}

// add returns the number of table rows in n, and the cells of the widest. indent counts the lists and quotes around n.
func (e *effort) add(n *html.Node, depth, indent int64) (rows, widest int64) {
	e.total += depth + indent*indent
	switch {
	case n.Type == html.TextNode:
		e.addText(n.Data, depth, indent)
		return 0, 0
	case n.Data == "script" || n.Data == "style":
		return 0, 0
	case n.Data == "li" || n.Data == "blockquote":
		indent++
	}
	for _, a := range n.Attr {
		if e.total += int64(len(a.Val)) * copyEffort; n.Data == "base" {
			e.base += int64(len(a.Val))
		} else if a.Key == "href" || a.Key == "src" {
			e.total += e.base * copyEffort
		}
	}
	var cells int64
	for child := range n.ChildNodes() {
		below, width := e.add(child, depth+1, indent)
		rows, widest, cells = rows+below, max(widest, width), cells+e.addCell(child)
	}
	switch n.Data {
	case "tr":
		return rows + 1, max(widest, cells)
	case "table":
		e.total += rows * widest * cellEffort
	}
	return rows, widest
}

func (e *effort) addText(text string, depth, indent int64) {
	e.total += int64(len(text))*depth + int64(strings.Count(text, "\n"))*indent*indent
	for _, c := range []byte(text) {
		if e.total += e.brackets; c == '[' {
			e.brackets++
		} else if c == ']' {
			e.brackets = 0
		}
	}
}

// addCell returns the most that n adds to the width of its table. lighten drops the spans of more than one digit.
func (e *effort) addCell(n *html.Node) int64 {
	if n.Data != "td" && n.Data != "th" {
		return 0
	}
	cells := int64(1)
	for _, a := range n.Attr {
		if (a.Key == "colspan" || a.Key == "rowspan") && len(a.Val) == 1 && a.Val > "1" && a.Val <= "9" {
			cells = min(cells*int64(a.Val[0]-'0'), 81)
		}
	}
	e.spans += cells - 1
	e.total += (cells - 1) * e.spans
	return cells
}
