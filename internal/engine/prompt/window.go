package prompt

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"chela/internal/core/llm"
)

// FixedBytes is the most that the prompt and the tool list together should take of a window of so
// many tokens: two fifths. A quarter is kept for the reply, and the rest is for the conversation.
func FixedBytes(window int) int { return window * llm.BytesPerToken * 2 / 5 }

// ListedSkills returns how many of the skills a window has room to list. A window of 4096 tokens or fewer lists none.
// A window of 0 is unknown, and lists all.
func ListedSkills(skills []Skill, window int) int {
	const smallest = 4096
	room := (window - smallest) / 3
	for i, s := range skills {
		if room -= weight(s.XML); room < 0 && window > 0 {
			return i
		}
	}
	return len(skills)
}

// weight is a text's size in bytes, with one more for each character outside ASCII, since
// tokenizers spend more on those.
func weight(text string) int {
	size := len(text)
	for _, r := range text {
		if r >= utf8.RuneSelf {
			size++
		}
	}
	return size
}

// Build assembles the base sections, the skills, the workspace's files and the run's own addition, within what the
// tool list leaves of FixedBytes. To fit, the sections that are only advice go first, and then the workspace's files
// are cut. The rules and the run's own addition always stay.
func Build(f Facts) Prompt {
	p := assemble(f)
	if f.Window == 0 {
		return p
	}
	room := FixedBytes(f.Window) - f.ToolBytes
	var leftOut []string
	if len(f.OnDemand) > 0 && !f.Routine {
		leftOut = append(leftOut, "these tools load on demand: "+strings.Join(f.OnDemand, ", "))
	}
	if weight(p.String()) > room && p.weightOf(SectionPart) > room/3 {
		f.brief = true
		brief := assemble(f)
		if gone := brief.missingParts(p); len(gone) > 0 {
			leftOut = append(leftOut, "the prompt goes without the sections "+strings.Join(gone, ", "))
		}
		p = brief
	}

	// However much else there is, the user's own instructions keep some room.
	files := p.weightOf(FilePart)
	fileRoom := max(room-(weight(p.String())-files), FixedBytes(f.Window)/4)
	for files > fileRoom && f.TotalChars > 0 {
		f.TotalChars, f.tight = max(min(f.TotalChars, files)*fileRoom/files-1, 0), true
		p = assemble(f)
		files = p.weightOf(FilePart)
	}
	if len(leftOut) > 0 {
		note := fmt.Sprintf("To fit a window of %d tokens, %s.", f.Window, strings.Join(leftOut, "; and "))
		p = append(p, Part{Kind: SectionPart, Name: "window", LeftOut: note})
	}
	return p
}

func (p Prompt) weightOf(kind Kind) (size int) {
	for _, part := range p {
		if part.Kind == kind {
			size += weight(part.Text)
		}
	}
	return size
}

// missingParts names the parts of whole that p does not have.
func (p Prompt) missingParts(whole Prompt) (names []string) {
	for _, part := range whole {
		if !slices.ContainsFunc(p, func(own Part) bool { return own.Name == part.Name }) {
			names = append(names, part.Name)
		}
	}
	return names
}

// Omissions says, for the owner, all that was cut from the prompt or left out of it.
func (p Prompt) Omissions() (notes []string) {
	for _, part := range p {
		if note := sentences(part.Cut, part.LeftOut); note != "" {
			notes = append(notes, note)
		}
	}
	return notes
}
