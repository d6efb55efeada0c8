package office

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
)

const listLevels = 9

// lists numbers the items of a Word document's lists. The file stores only the rules, and not the numbers.
type lists struct {
	instances map[string]*node // by numId
	abstracts map[string]*node // by abstractNumId
	styles    map[string]*node
	// counts has the last number at each level. All instances of an abstract list share it.
	counts  map[*node]map[int]int
	started map[string]bool // the instances and levels whose own start has been applied
}

func newLists(numbering *node, styles map[string]*node) *lists {
	l := &lists{map[string]*node{}, map[string]*node{}, styles, map[*node]map[int]int{}, map[string]bool{}}
	for _, n := range numbering.kids() {
		switch n.name {
		case "num":
			l.instances[n.attr("numId")] = n
		case "abstractNum":
			l.abstracts[n.attr("abstractNumId")] = n
		}
	}
	return l
}

// next counts a paragraph, and returns its label and indentation. Both are empty if it is in no list.
func (l *lists) next(id, levelText, style string) (label, indent string) {
	instance := l.instances[id]
	abstract := l.abstracts[instance.child("abstractNumId").attr("val")]
	if shared := l.styles[abstract.child("numStyleLink").attr("val")]; shared != nil {
		abstract = l.abstracts[l.instances[shared.child("pPr", "numPr", "numId").attr("val")].child("abstractNumId").attr("val")]
	}
	if id == "" || abstract == nil {
		return "", ""
	}
	var levels, overrides [listLevels]*node
	level, _ := strconv.Atoi(levelText) // it is 0 if missing
	for _, n := range append(abstract.all("lvl"), instance.all("lvlOverride")...) {
		at := min(max(n.number("ilvl", 0), 0), listLevels-1)
		if n.name == "lvlOverride" {
			overrides[at], n = n, cmp.Or(n.child("lvl"), levels[at])
		}
		if levels[at] = n; levelText == "" && style != "" && n.child("pStyle").attr("val") == style {
			level = at
		}
	}
	level = min(max(level, 0), listLevels-1)
	if l.counts[abstract] == nil {
		l.counts[abstract] = map[int]int{}
	}
	counts := l.counts[abstract]
	_, counting := counts[level]
	for at := range listLevels {
		if _, known := counts[at]; at > level {
			delete(counts, at)
		} else if !known {
			counts[at] = levels[at].child("start").number("val", 0)
		}
	}
	if start, key := overrides[level].child("startOverride"), fmt.Sprint(id, "/", level); start != nil && !l.started[key] {
		counts[level], l.started[key] = start.number("val", 1), true
	} else if counting {
		counts[level]++
	}
	return labelOf(levels, counts, level), strings.Repeat("  ", level)
}

// labelOf fills in a pattern such as "%1.%2)".
func labelOf(levels [listLevels]*node, counts map[int]int, level int) string {
	if levels[level].child("numFmt").attr("val") == "bullet" {
		return "- "
	}
	label := levels[level].child("lvlText").attr("val")
	for at, n := range levels {
		style := n.child("numFmt").attr("val")
		if levels[level].child("isLgl").on() {
			style = "decimal"
		}
		label = strings.ReplaceAll(label, "%"+strconv.Itoa(at+1), spellNumber(counts[at], style))
	}
	return strings.TrimLeft(label+" ", " ")
}

// spellNumber writes n in one of Word's number formats. Rare formats come out as digits.
func spellNumber(n int, style string) string {
	switch {
	case style == "none":
		return ""
	case n < 1 || n > 3999:
	case style == "decimalZero":
		return fmt.Sprintf("%02d", n)
	case style == "upperLetter":
		return strings.Repeat(string(rune('A'+(n-1)%26)), (n-1)/26+1)
	case style == "upperRoman":
		return roman(n)
	case style == "lowerLetter", style == "lowerRoman":
		return strings.ToLower(spellNumber(n, strings.Replace(style, "lower", "upper", 1)))
	case strings.HasPrefix(style, "decimalEnclosedCircle") && n <= 20:
		return string(rune('①' + n - 1))
	case style == "ideographTraditional" && n <= 10:
		return string([]rune("甲乙丙丁戊己庚辛壬癸")[n-1])
	case strings.Contains(style, "Counting") && n < 100:
		digits := strings.Split(",一,二,三,四,五,六,七,八,九", ",")
		if n < 10 {
			return digits[n]
		}
		return strings.TrimPrefix(digits[n/10], "一") + "十" + digits[n%10]
	}
	return strconv.Itoa(n)
}

func roman(n int) (text string) {
	values := []int{1000, 900, 500, 400, 100, 90, 50, 40, 10, 9, 5, 4, 1}
	for i, letters := range strings.Fields("M CM D CD C XC L XL X IX V IV I") {
		text, n = text+strings.Repeat(letters, n/values[i]), n%values[i]
	}
	return text
}
