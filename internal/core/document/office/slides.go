package office

import (
	"fmt"
	"slices"
	"strings"

	"chela/internal/base/texts"
	"chela/internal/core/document/excerpt"
)

func readSlides(w *excerpt.Writer, p *pack, root *node, all links) error {
	slides := root.child("sldIdLst").all("sldId")
	selected, err := w.SelectPages(len(slides), "slide")
	if err != nil {
		return err
	}
	w.Title("[Presentation, %s]", texts.Count(len(slides), "slide"))
	for i, number := range selected {
		part := all.target(slides[number-1])
		slide, own := p.tree(part), p.links(part)
		s := excerpt.Section{Heading: fmt.Sprintf("[Slide %d]", number), Resume: selected[i:].Resume}
		if slide.attr("show") != "" && !slide.flag("show") {
			s.Heading = fmt.Sprintf("[Slide %d, hidden]", number)
		}
		if s.Lines = append(shapes(p, own, slide.child("cSld", "spTree")), slideNotes(p, own)...); len(s.Lines) == 0 {
			s.Lines = []string{"[This slide has no text.]"}
		}
		if !w.Add(s) {
			break
		}
	}
	return nil
}

// shapes returns the text of a group of shapes: the title first, then the rest in the order that a screen reader uses.
func shapes(p *pack, all links, group *node) (lines []string) {
	for _, shape := range group.kids() {
		switch shape.name {
		case "grpSp":
			lines = append(lines, shapes(p, all, shape)...)
		case "pic":
			lines = append(lines, pictureNote(shape.find("cNvPr")))
		case "graphicFrame":
			lines = append(lines, graphic(p, all, shape.find("graphicData"))...)
		case "sp":
			switch placeholder := shape.child("nvSpPr", "nvPr", "ph"); placeholder.attr("type") {
			case "sldNum":
			case "title", "ctrTitle":
				if title := shapeText(shape, all, false); len(title) > 0 {
					lines = slices.Insert(lines, 0, "# "+strings.Join(title, " "))
				}
			default:
				bulleted := placeholder != nil && slices.Contains([]string{"", "body", "obj"}, placeholder.attr("type"))
				lines = append(lines, shapeText(shape, all, bulleted)...)
			}
		}
	}
	return lines
}

// slideNotes returns the speaker's notes and the comments.
func slideNotes(p *pack, all links) (lines []string) {
	for _, shape := range p.tree(all.first("notesSlide")).all("sp") {
		if kind := shape.find("ph").attr("type"); kind == "body" || kind == "" {
			lines = append(lines, shapeText(shape, nil, false)...)
		}
	}
	if len(lines) > 0 {
		lines[0] = "[Speaker notes] " + lines[0]
	}
	for _, comment := range p.tree(all.first("comments")).all("cm") {
		lines = append(lines, "[Comment] "+strings.Join(strings.Fields(comment.child("text").text()+strings.Join(shapeText(comment, nil, false), " / ")), " "))
	}
	return lines
}
