package markup

import (
	"strings"

	"github.com/clipperhouse/displaywidth"
)

// maxColumn bounds the padding, so that one long cell does not widen every row.
const maxColumn = 40

// findTable divides a paragraph's lines into prose and the table at its end. goldmark's table parser is not used,
// because it drops the cells that the header has no column for.
func findTable(lines []string) (prose, table []string) {
	for i := 1; i < len(lines); i++ {
		if rule := lines[i]; strings.Trim(rule, "|:- \t") == "" && strings.Contains(rule, "|") && strings.Contains(rule, "-") && strings.Contains(lines[i-1], "|") {
			return lines[:i-1], lines[i-1:]
		}
	}
	return lines, nil
}

func cellsOf(line string) []string {
	const pipe = "\x00" // parse has replaced any NUL in the source
	line = strings.ReplaceAll(strings.TrimSpace(line), `\|`, pipe)
	cells := strings.Split(strings.TrimSuffix(strings.TrimPrefix(line, "|"), "|"), "|")
	for i, cell := range cells {
		cells[i] = strings.ReplaceAll(strings.TrimSpace(cell), pipe, "|")
	}
	return cells
}

// alignTable lays a table out for a fixed-width font. Its second line is the rule.
func alignTable(lines []string) []string {
	var widths []int
	rows, rule := make([][]string, len(lines)), cellsOf(lines[1])
	for i, line := range lines {
		if i == 1 {
			continue
		}
		rows[i] = cellsOf(line)
		for column, cell := range rows[i] {
			if column == len(widths) {
				widths = append(widths, 1)
			}
			if strings.ContainsAny(cell, "*_~`[\\&") {
				rows[i][column] = textOf(inlines(cell, style{}, 0))
			}
			widths[column] = max(widths[column], min(displaywidth.String(rows[i][column]), maxColumn))
		}
	}
	for column := range rows[0] {
		rows[1] = append(rows[1], strings.Repeat("-", widths[column]))
	}
	aligned := make([]string, len(rows))
	for i, row := range rows {
		for column, cell := range row {
			padding := strings.Repeat(" ", max(0, widths[column]-displaywidth.String(cell)))
			row[column] = cell + padding
			if column < len(rule) && strings.HasSuffix(rule[column], ":") && rule[column][0] != ':' {
				row[column] = padding + cell
			}
		}
		aligned[i] = strings.TrimRight(strings.Join(row, " | "), " ")
	}
	return aligned
}
