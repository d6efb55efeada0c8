package office

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// field is a part of a Word paragraph that Word fills in. It is stored as an instruction followed by its last result,
// and fields can hold other fields.
type field struct {
	instruction, result string
	inResult            bool
}

// fields are those that are open at a point of a paragraph, the outermost first.
type fields []field

// mark takes the element that begins a field, starts its result or ends it, and returns the text to write there.
func (open *fields) mark(n *node) (text string) {
	last := len(*open) - 1
	switch kind := n.attr("fldCharType"); {
	case kind == "begin":
		text = open.show(formValue(n.child("ffData")))
		*open = append(*open, field{})
	case last < 0:
	case kind == "separate":
		(*open)[last].inResult = true
	case kind == "end":
		f := (*open)[last]
		*open = (*open)[:last]
		name, rest, _ := strings.Cut(f.instruction, `"`)
		if address, _, _ := strings.Cut(rest, `"`); strings.TrimSpace(name) == "HYPERLINK" && linked(f.result, address) != f.result {
			text = open.show(" (" + address + ")")
		}
	}
	return text
}

func (open *fields) addInstruction(text string) {
	if len(*open) > 0 {
		(*open)[len(*open)-1].instruction += text
	}
}

// show returns text, unless it is part of an instruction.
func (open *fields) show(text string) string {
	if slices.ContainsFunc(*open, func(f field) bool { return !f.inResult }) {
		return ""
	}
	if len(*open) > 0 {
		(*open)[len(*open)-1].result += text
	}
	return text
}

// formValue returns the state of a form's check box or list. Neither has a result.
func formValue(form *node) string {
	if box := form.child("checkBox"); box != nil {
		return map[bool]string{true: "☒", false: "☐"}[cmp.Or(box.child("checked"), box.child("default")).on()]
	}
	list := form.child("ddList")
	if entries, at := list.all("listEntry"), cmp.Or(list.child("result"), list.child("default")).number("val", 0); at >= 0 && at < len(entries) {
		return entries[at].attr("val")
	}
	return ""
}

// symbol returns the character that Word stores as a code in a font of symbols.
func symbol(n *node) string {
	code, _ := strconv.ParseUint(n.attr("char"), 16, 16) // a code that is not one has no character
	wingdings := map[uint64]string{0xFE: "☑", 0x52: "☑", 0xFD: "☒", 0x78: "☒", 0xA8: "☐", 0x6F: "☐", 0xA3: "☐", 0xFC: "✓", 0xFB: "✗"}
	switch {
	case strings.EqualFold(n.attr("font"), "Symbol"):
		return string(fromSymbolFont(rune(code)))
	case code > 0xFF && code>>8 != 0xF0:
		return string(rune(code))
	}
	return cmp.Or(wingdings[code&0xFF], "[Symbol]")
}
