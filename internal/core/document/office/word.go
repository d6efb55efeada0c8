package office

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"chela/internal/base/texts"
	"chela/internal/core/document/excerpt"
)

// word converts a Word document to Markdown, as it would be with all tracked changes accepted.
type word struct {
	pack   *pack
	links  links
	styles map[string]*node
	lists  *lists
	notes  map[string]*node // footnotes, endnotes and comments, by the name of their reference and their id
	// below holds the notes and text boxes of the current paragraph or table, to be written under it.
	below     []string
	footnotes int
	breaks    int // page breaks met since the last block
	// laidOut says that Word has recorded where its pages ended. Otherwise only inserted breaks are known.
	laidOut bool
	// These describe the current paragraph.
	style  string
	fields fields
}

func readWord(w *excerpt.Writer, p *pack, root *node, all links) error {
	d := &word{pack: p, links: all, styles: map[string]*node{}, notes: map[string]*node{}, laidOut: root.find("lastRenderedPageBreak") != nil}
	for _, style := range p.tree(all.first("styles")).all("style") {
		d.styles[style.attr("styleId")] = style
	}
	d.lists = newLists(p.tree(all.first("numbering")), d.styles)
	for _, kind := range []string{"footnote", "endnote", "comment"} {
		for _, note := range p.tree(all.first(kind + "s")).all(kind) {
			d.notes[kind+"Reference"+note.attr("id")] = note
		}
	}
	pages := d.pages(root.child("body"))
	selected, err := w.SelectPages(len(pages), "page")
	if err != nil {
		return fmt.Errorf("%w (a Word file's pages are known only from the breaks saved in it)", err)
	}
	if w.Pages == "" {
		lines := slices.Concat(pages...)
		if w.Title("[Word document, %s]", texts.Count(len(lines), "line")); len(lines) == 0 {
			lines = []string{"[It has no text.]"}
		}
		w.Add(excerpt.Section{Lines: lines, Resume: func(line int) string { return fmt.Sprintf("offset=%d", line+1) }})
		return nil
	}
	w.Title("[Word document, %s by the breaks saved in it]", texts.Count(len(pages), "page"))
	for i, number := range selected {
		if !w.Add(excerpt.Section{Heading: fmt.Sprintf("[Page %d]", number), Lines: pages[number-1], Resume: selected[i:].Resume}) {
			break
		}
	}
	return nil
}

// pages returns the lines of each page. A paragraph or table that crosses a break goes with the page where it starts.
func (d *word) pages(body *node) [][]string {
	pages := [][]string{d.margins()}
	for _, block := range blocksOf(body) {
		if d.breaks = 0; d.startsPage(block) {
			pages, d.breaks = append(pages, nil), -1
		}
		lines, page := d.block(block), &pages[len(pages)-1]
		if block.name == "tbl" {
			lines = append(lines, "")
		}
		for _, line := range append(lines, d.below...) {
			*page = append(*page, splitLong(line)...)
		}
		d.below, pages = nil, append(pages, make([][]string, max(d.breaks, 0))...)
	}
	return pages
}

// startsPage reports whether a page break comes before a paragraph's first text.
func (d *word) startsPage(block *node) bool {
	if !d.laidOut && block.child("pPr", "pageBreakBefore").on() {
		return true
	}
	for _, c := range block.find("r").kids() {
		if c.name != "rPr" {
			return d.isBreak(c) && block.find("t") != nil
		}
	}
	return false
}

func (d *word) isBreak(n *node) bool {
	return n.name == "lastRenderedPageBreak" || !d.laidOut && n.name == "br" && n.attr("type") == "page"
}

// margins returns the different headers and footers, each once.
func (d *word) margins() (lines []string) {
	body := d.links
	for _, l := range body {
		if label := map[string]string{"header": "Header", "footer": "Footer"}[l.kind]; label != "" {
			d.links = d.pack.links(l.target)
			text := strings.Join(append(d.blocks(d.pack.tree(l.target)), d.below...), " / ")
			if line := "[" + label + ": " + text + "]"; text != "" && !slices.Contains(lines, line) {
				lines = append(lines, line)
			}
			d.below = nil
		}
	}
	d.links = body
	return lines
}

// blocksOf returns the paragraphs and tables in a container, through wrappers such as content controls.
func blocksOf(container *node) (blocks []*node) {
	for _, c := range container.kids() {
		switch c.name {
		case "p", "tbl", "altChunk":
			blocks = append(blocks, c)
		case "del", "moveFrom":
		default:
			blocks = append(blocks, blocksOf(c)...)
		}
	}
	return blocks
}

func (d *word) blocks(container *node) (lines []string) {
	for _, block := range blocksOf(container) {
		lines = append(lines, d.block(block)...)
	}
	return lines
}

func (d *word) block(n *node) []string {
	switch n.name {
	case "tbl":
		return d.table(n)
	case "altChunk":
		return []string{"[An embedded file is left out here. Saving the document again in Word makes it part of the text.]"}
	}
	text, properties := d.paragraphText(n), n.child("pPr")
	if section := properties.child("sectPr"); !d.laidOut && section != nil && section.child("type").attr("val") != "continuous" {
		d.breaks++
	}
	if mark := properties.child("rPr"); text == "" && (mark.child("del") != nil || mark.child("moveFrom") != nil || mark.child("vanish").on()) {
		return nil // a deleted item takes no number
	}
	label, indent := d.lists.next(d.property(properties, "numPr", "numId"), d.property(properties, "numPr", "ilvl"), properties.child("pStyle").attr("val"))
	if text == "" {
		return nil
	}
	if level := d.headingLevel(properties); level > 0 {
		indent = strings.Repeat("#", level) + " "
	}
	return strings.Split(indent+label+text, "\n")
}

// paragraphText also serves a paragraph inside another, as in a text box. A field's instruction ends with its paragraph
// at the latest, so that one which is never closed cannot hide the rest of the document.
func (d *word) paragraphText(n *node) string {
	defer func(style string, open fields) { d.style, d.fields = style, open }(d.style, d.fields)
	d.style, d.fields = n.child("pPr", "pStyle").attr("val"), nil
	return joinStruck(strings.TrimSpace(d.inline(n)))
}

// maxStyleDepth bounds a chain of styles, since they can be based on each other in a circle.
const maxStyleDepth = 20

// property returns the value of a paragraph's property, from the paragraph itself or else from its style.
func (d *word) property(properties *node, path ...string) string {
	value, style := properties.child(path...).attr("val"), d.styles[properties.child("pStyle").attr("val")]
	for range maxStyleDepth {
		value, style = cmp.Or(value, style.child("pPr").child(path...).attr("val")), d.styles[style.child("basedOn").attr("val")]
	}
	return value
}

func (d *word) headingLevel(properties *node) int {
	id := properties.child("pStyle").attr("val")
	name := strings.ToLower(cmp.Or(d.styles[id].child("name").attr("val"), id))
	if level, err := strconv.Atoi(strings.TrimSpace(strings.TrimPrefix(name, "heading"))); err == nil && strings.HasPrefix(name, "heading") {
		return min(level, 6)
	}
	if level, err := strconv.Atoi(d.property(properties, "outlineLvl")); err == nil && level < 9 {
		return min(level+1, 6)
	}
	if name == "title" {
		return 1
	}
	return 0
}

// inline returns the text inside a paragraph or one of its parts.
func (d *word) inline(parent *node) string {
	var b strings.Builder
	for _, n := range parent.kids() {
		if d.isBreak(n) {
			d.breaks++
		}
		switch n.name {
		case "del", "moveFrom", "pPr", "rPr", "sdtPr", "rt": // rt is the pronunciation above a word
		case "t":
			b.WriteString(d.fields.show(n.chars))
		case "fldChar":
			b.WriteString(d.fields.mark(n))
		case "instrText":
			d.fields.addInstruction(n.chars)
		case "sdt":
			if text := d.inline(n); n.child("sdtPr", "showingPlcHdr").on() {
				b.WriteString("[Not filled in: " + text + "]")
			} else {
				b.WriteString(text)
			}
		case "r":
			b.WriteString(d.run(n))
		case "tab", "ptab":
			b.WriteByte('\t')
		case "br", "cr":
			b.WriteByte('\n')
		case "noBreakHyphen":
			b.WriteByte('-')
		case "sym":
			b.WriteString(symbol(n))
		case "hyperlink":
			b.WriteString(linked(d.inline(n), d.links.target(n)))
		case "footnoteReference", "endnoteReference", "commentReference":
			b.WriteString(d.note(n))
		case "txbxContent":
			d.addBelow("[Text box] ", d.blocks(n))
		case "graphicData":
			d.addBelow("", graphic(d.pack, d.links, n))
			b.WriteString(d.inline(n))
		case "drawing":
			if n.find("pic") != nil {
				b.WriteString(pictureNote(n.find("docPr")))
			}
			b.WriteString(d.inline(n))
		default:
			b.WriteString(mathematics(n, d.inline))
		}
	}
	return b.String()
}

func (d *word) run(n *node) string {
	property := func(name string) *node { return d.runProperty(n.child("rPr"), name) }
	if property("vanish").on() {
		for _, mark := range n.all("fldChar") { // a field may be hidden only in part
			d.fields.mark(mark)
		}
		return ""
	}
	l := look{struck: property("strike").on() || property("dstrike").on(), raised: property("vertAlign").attr("val") == "superscript"}
	if n.child("t") != nil { // a picture's note or a footnote's mark is not in the run's font
		l.font = property("rFonts").attr("ascii")
	}
	return l.apply(d.inline(n))
}

// runProperty returns a property of a run, from the run itself or else from its style or that of its paragraph.
func (d *word) runProperty(properties *node, name string) *node {
	found := properties.child(name)
	for _, id := range []string{properties.child("rStyle").attr("val"), d.style} {
		for style, depth := d.styles[id], 0; found == nil && style != nil && depth < maxStyleDepth; depth++ {
			found, style = style.child("rPr", name), d.styles[style.child("basedOn").attr("val")]
		}
	}
	return found
}

// note writes a footnote, endnote or comment below the paragraph, and returns its mark.
func (d *word) note(reference *node) (mark string) {
	key := reference.name + reference.attr("id")
	note, body := d.notes[key], d.links
	if note == nil {
		return ""
	}
	delete(d.notes, key) // so that a note cannot contain itself
	label := "[Comment by " + cmp.Or(note.attr("author"), "somebody") + "] "
	if note.name != "comment" {
		d.footnotes++
		mark = fmt.Sprintf("[^%d]", d.footnotes)
		label = mark + ": "
	}
	d.links = d.pack.links(body.first(note.name + "s"))
	d.addBelow(label, d.blocks(note))
	d.links = body
	return mark
}

func (d *word) addBelow(label string, lines []string) {
	if len(lines) > 0 {
		lines[0] = label + lines[0]
		d.below = append(d.below, lines...)
	}
}

func (d *word) table(n *node) []string {
	var rows [][]string
	for _, row := range n.all("tr") {
		if row.child("trPr", "del") != nil {
			continue
		}
		before := d.breaks
		cells := make([]string, min(max(row.child("trPr", "gridBefore").number("val", 0), 0), maxSpan))
		for _, cell := range row.all("tc") {
			properties, text := cell.child("tcPr"), ""
			if properties.child("cellDel") == nil {
				text = strings.Join(d.blocks(cell), "\n")
			}
			if merge := properties.child("vMerge"); merge != nil && merge.attr("val") != "restart" && text == "" {
				text = excerpt.MergedUp
			}
			cells = append(cells, text)
			for range min(properties.child("gridSpan").number("val", 1), maxSpan) - 1 {
				cells = append(cells, excerpt.MergedLeft)
			}
		}
		rows, d.breaks = append(rows, cells), min(d.breaks, before+1) // each cell records the same break
	}
	return excerpt.Table(rows)
}

// maxSpan is the most columns that a Word table has.
const maxSpan = 63

// splitLong cuts a very long paragraph into lines, so that it can be read in parts. It never cuts a word of ASCII
// characters, which could be a secret that must be masked whole.
func splitLong(line string) (lines []string) {
	const long = 4000
	for len(line) > long && !strings.HasPrefix(line, "| ") {
		start := len(texts.Head(line, long/2))
		at := strings.IndexFunc(line[start:], func(r rune) bool { return r == ' ' || r >= 0x3000 })
		if at < 0 {
			break
		}
		lines, line = append(lines, line[:start+at]), strings.TrimPrefix(line[start+at:], " ")
	}
	return append(lines, line)
}
