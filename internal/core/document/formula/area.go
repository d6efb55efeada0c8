package formula

import (
	"strconv"
	"strings"
)

// Position is a cell's place. Both numbers count from 1.
type Position struct{ Column, Row int }

// Area is a rectangle of cells, with both corners in it.
type Area struct{ First, Last Position }

// Everything is a whole sheet.
var Everything = Area{Position{1, 1}, Position{16384, 1048576}}

func (p Position) String() string { return ColumnName(p.Column) + strconv.Itoa(p.Row) }

// String writes an area as ParseArea reads it. One that goes on to the last row ends without a row, as in "5:" or "B5:D".
func (a Area) String() string {
	switch {
	case a.Last.Row != Everything.Last.Row:
		return a.First.String() + ":" + a.Last.String()
	case a.First.Column == 1 && a.Last == Everything.Last:
		return strconv.Itoa(a.First.Row) + ":"
	}
	return a.First.String() + ":" + ColumnName(a.Last.Column)
}

// HasColumn reports whether a column crosses the area.
func (a Area) HasColumn(column int) bool { return a.First.Column <= column && column <= a.Last.Column }

// ColumnName returns a column's letters.
func ColumnName(column int) (name string) {
	for ; column > 0; column = (column - 1) / 26 {
		name = string(rune('A'+(column-1)%26)) + name
	}
	return name
}

// ParseArea reads "B2", "A1:D20", "B:C", "5:9", "5:" or "B5:D".
func ParseArea(text string) (Area, bool) { return parseArea(text, Position{}) }

// parseArea moves the parts that have no $ by shift.
func parseArea(text string, shift Position) (Area, bool) {
	from, to, isRange := strings.Cut(text, ":")
	if !isRange {
		to = from
	}
	first, ok1 := parsePosition(from, Everything.First, shift)
	last, ok2 := parsePosition(to, Everything.Last, shift)
	return Area{Position{min(first.Column, last.Column), min(first.Row, last.Row)}, Position{max(first.Column, last.Column), max(first.Row, last.Row)}},
		ok1 && ok2 && from != ""
}

// parsePosition takes a column or row that text lacks from p.
func parsePosition(text string, p, shift Position) (_ Position, ok bool) {
	rest, fixed := strings.CutPrefix(strings.TrimSpace(text), "$")
	column := 0
	for ; rest != "" && rest[0]|0x20 >= 'a' && rest[0]|0x20 <= 'z' && column <= Everything.Last.Column; rest = rest[1:] {
		column = column*26 + int(rest[0]|0x20-'a') + 1
	}
	if column > 0 {
		if p.Column = column; !fixed {
			p.Column += shift.Column
		}
		rest, fixed = strings.CutPrefix(rest, "$")
	}
	if rest != "" {
		row, err := strconv.ParseUint(rest, 10, 24)
		if err != nil {
			return p, false
		}
		if p.Row = int(row); !fixed {
			p.Row += shift.Row
		}
	}
	return p, Everything.HasColumn(p.Column) && p.Row >= 1 && p.Row <= Everything.Last.Row
}
