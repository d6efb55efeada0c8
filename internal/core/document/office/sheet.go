package office

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"chela/internal/core/document/excerpt"
	"chela/internal/core/document/formula"
)

type sheet struct {
	name, part string
	hidden     bool
	// These are set by load.
	loaded bool
	rows   []row // in order, without empty ones
	rest   *node // the sheet's XML, without its rows
}

type row struct {
	number int
	hidden bool
	cells  []cell
}

type cell struct {
	column, style int32
	value         formula.Value
	formula       *uncalculated // set while the value is not known
}

// uncalculated is a formula whose result the file does not hold.
type uncalculated struct {
	text   string
	origin formula.Position // the cell that text was written for, which differs in a shared formula
	tried  bool
}

func (s *sheet) label() string {
	if s.hidden {
		return strconv.Quote(s.name) + " (hidden)"
	}
	return strconv.Quote(s.name)
}

func (b *workbook) load(s *sheet) *sheet {
	if s.loaded {
		return s
	}
	s.loaded = true
	number, shared := 0, map[string]uncalculated{}
	s.rest = b.pack.stream(s.part, "row", func(n *node) {
		number = n.number("r", number+1)
		r, column := row{number: number, hidden: n.flag("hidden"), cells: make([]cell, 0, len(n.children))}, 0
		for _, c := range n.children {
			if at, ok := formula.ParseArea(c.attr("r")); ok {
				column = at.First.Column
			} else {
				column++
			}
			if read := b.readCell(c, formula.Position{Column: column, Row: number}, shared); read.value != nil || read.formula != nil {
				r.cells = append(r.cells, read)
			}
		}
		if len(r.cells) > 0 {
			s.rows = append(s.rows, r)
		}
	})
	slices.SortStableFunc(s.rows, func(a, b row) int { return a.number - b.number })
	return s
}

func (b *workbook) readCell(n *node, at formula.Position, shared map[string]uncalculated) cell {
	c, saved := cell{column: int32(at.Column), style: int32(n.number("s", 0))}, n.child("v").text()
	if f := n.child("f"); f != nil {
		own := uncalculated{text: f.chars, origin: at}
		if f.attr("t") == "shared" && f.chars == "" {
			own = shared[f.attr("si")]
		} else if f.attr("t") == "shared" {
			shared[f.attr("si")] = own
		}
		if missing := saved == "" && (n.attr("t") != "str" || n.child("v") == nil || b.stale); own.text != "" && (missing || b.stale && saved == "0") {
			c.formula = &own
			return c
		}
	}
	switch kind := n.attr("t"); {
	case kind == "inlineStr":
		c.value = richText(n.child("is"))
	case saved == "":
	case kind == "s":
		if index, err := strconv.Atoi(strings.TrimSpace(saved)); err == nil && index >= 0 && index < len(b.strings) {
			c.value = b.strings[index]
		} else {
			b.pack.fail(errDamaged)
		}
	case kind == "b":
		c.value = saved == "1" || saved == "true"
	case kind == "e":
		c.value = formula.Error(saved)
	case kind == "str":
		c.value = unescape(saved)
	default:
		c.value = b.parseNumber(saved)
	}
	return c
}

// parseNumber reads a number or an ISO date, and leaves anything else as text.
func (b *workbook) parseNumber(saved string) formula.Value {
	if number, err := strconv.ParseFloat(strings.TrimSpace(saved), 64); err == nil {
		return number
	}
	for _, layout := range []string{"2006-01-02T15:04:05", time.DateOnly} {
		if t, err := time.Parse(layout, strings.TrimSuffix(saved, "Z")); err == nil {
			return formula.Serial(t, b.date1904)
		}
	}
	return saved
}

func (s *sheet) rowsIn(within formula.Area) []row {
	from := func(number int) int {
		at, _ := slices.BinarySearchFunc(s.rows, number, func(r row, number int) int { return r.number - number })
		return at
	}
	return s.rows[from(within.First.Row):from(within.Last.Row+1)]
}

// section gives an area of a sheet as a table, without its empty rows and columns. It formats no more rows than it
// takes to fill the excerpt.
func (b *workbook) section(s *sheet, within formula.Area, request excerpt.Request) excerpt.Section {
	columns, rows := usedCells(b.load(s).rowsIn(within), within)
	extras, merges := b.extras(s, within), s.merges()
	var lines []string
	var uncalculated, merged bool
	size := 0
	for i, r := range rows {
		if size > request.MaxBytes && i > max(request.Offset, 1) { // the excerpt ends before this row
			break
		}
		cells := make([]string, len(columns)+1)
		if cells[0] = strconv.Itoa(r.number); r.hidden {
			cells[0] += " (hidden)"
		}
		for j := range r.cells {
			c := &r.cells[j]
			if at, used := slices.BinarySearch(columns, int(c.column)); used {
				cells[at+1] = b.shown(s, formula.Position{Column: int(c.column), Row: r.number}, c)
				uncalculated = uncalculated || c.formula != nil
			}
		}
		merged = markMerged(cells[1:], columns, r.number, merges) || merged
		if lines = append(lines, excerpt.Row(cells)); i >= request.Offset-1 {
			size += len(lines[i])
		}
	}
	if len(rows) == 0 {
		return excerpt.Section{Heading: "[Sheet " + s.label() + "]", Lines: append([]string{"[No cell has a value here.]"}, extras...), Resume: func(line int) string {
			return resumeSheet(s, within, line)
		}}
	}
	used := formula.Area{First: formula.Position{Column: columns[0], Row: rows[0].number}, Last: formula.Position{Column: columns[len(columns)-1], Row: rows[len(rows)-1].number}}
	return excerpt.Section{Heading: s.heading(used, columns, merged, uncalculated), Lines: append(lines, extras...), Resume: func(line int) string {
		if line == 0 || line >= len(rows) {
			return resumeSheet(s, within, line)
		}
		rest := within
		rest.First.Row = rows[line].number
		return resumeSheet(s, rest, 0)
	}}
}

func resumeSheet(s *sheet, within formula.Area, line int) string {
	next := fmt.Sprintf("sheet=%q", s.name)
	if within != formula.Everything {
		next += fmt.Sprintf(" range=%q", within)
	}
	if line > 0 {
		next += fmt.Sprintf(" offset=%d", line+1)
	}
	return next
}

// usedCells returns the columns and rows of an area that have content.
func usedCells(all []row, within formula.Area) (columns []int, rows []row) {
	used := map[int]bool{}
	for _, r := range all {
		found := false
		for _, c := range r.cells {
			if within.HasColumn(int(c.column)) && c.value != "" {
				used[int(c.column)], found = true, true
			}
		}
		if found {
			rows = append(rows, r)
		}
	}
	return slices.Sorted(maps.Keys(used)), rows
}

func (s *sheet) heading(used formula.Area, columns []int, merged, uncalculated bool) string {
	heading := fmt.Sprintf("[Sheet %s, %s", s.label(), used)
	if merged {
		heading += ". " + excerpt.MergedLeft + " and " + excerpt.MergedUp + " are parts of a merged cell"
	}
	if uncalculated {
		heading += ". A cell that starts with = is a formula whose result is not saved in the file"
	}
	letters := []string{""}
	for _, column := range columns {
		letter := formula.ColumnName(column)
		for _, n := range s.rest.child("cols").kids() {
			if n.flag("hidden") && n.number("min", 0) <= column && column <= n.number("max", 0) {
				letter += " (hidden)"
			}
		}
		letters = append(letters, letter)
	}
	return heading + "]\n" + excerpt.Row(letters) + "\n" + excerpt.Rule(len(letters))
}

func (s *sheet) merges() (areas []formula.Area) {
	for _, n := range s.rest.child("mergeCells").kids() {
		if area, ok := formula.ParseArea(n.attr("ref")); ok {
			areas = append(areas, area)
		}
	}
	return areas
}

// markMerged marks the cells of a row that a merged cell covers, and reports whether there are any.
func markMerged(cells []string, columns []int, number int, merges []formula.Area) (marked bool) {
	for _, m := range merges {
		if number < m.First.Row || number > m.Last.Row {
			continue
		}
		for i, column := range columns {
			if m.HasColumn(column) && number > m.First.Row {
				cells[i], marked = excerpt.MergedUp, true
			} else if m.HasColumn(column) && column > m.First.Column {
				cells[i], marked = excerpt.MergedLeft, true
			}
		}
	}
	return marked
}

// extras returns the notes on an area's cells. If the area reaches the end of the sheet, text boxes and charts follow.
func (b *workbook) extras(s *sheet, within formula.Area) (lines []string) {
	all := b.pack.links(s.part)
	for _, note := range b.pack.tree(all.first("comments")).all("comment") {
		if at, ok := formula.ParseArea(note.attr("ref")); ok && within.HasColumn(at.First.Column) && at.First.Row <= within.Last.Row &&
			(at.First.Row >= within.First.Row || within.Last == formula.Everything.Last) {
			lines = append(lines, fmt.Sprintf("[Note on %s] %s", at.First, strings.Join(strings.Fields(richText(note.child("text"))), " ")))
		}
	}
	part := all.first("drawing")
	if within.Last != formula.Everything.Last || part == "" {
		return lines
	}
	drawing, own := b.pack.tree(part), b.pack.links(part)
	for _, shape := range drawing.all("sp") {
		if text := shapeText(shape, own, false); len(text) > 0 {
			lines = append(lines, "[Text box] "+strings.Join(text, " / "))
		}
	}
	for _, data := range drawing.all("graphicData") {
		if found := graphic(b.pack, own, data); len(found) > 0 {
			lines = append(lines, found[0]) // a chart's values are in the cells
		}
	}
	return lines
}
