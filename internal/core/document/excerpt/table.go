package excerpt

import "strings"

// These stand in a cell that is covered by a merged cell to its left, or above it.
const (
	MergedLeft = "←"
	MergedUp   = "↑"
)

var cellEscapes = strings.NewReplacer("|", `\|`, "\r\n", "<br>", "\n", "<br>", "\r", "<br>")

// Row returns one line of a Markdown table.
func Row(cells []string) string {
	var b strings.Builder
	for _, cell := range cells {
		b.WriteString("| ")
		if cell = strings.TrimSpace(cell); cell != "" {
			b.WriteString(cellEscapes.Replace(cell) + " ")
		}
	}
	return b.String() + "|"
}

// Rule returns the line under the first row of a Markdown table.
func Rule(columns int) string { return strings.Repeat("|-", columns) + "|" }

// Table returns the lines of a Markdown table, without its empty rows.
func Table(rows [][]string) (lines []string) {
	width := 0
	for _, row := range rows {
		width = max(width, len(row))
	}
	for _, row := range rows {
		if strings.TrimSpace(strings.Join(row, "")) == "" {
			continue
		}
		if lines != nil {
			lines = append(lines, Row(row))
		} else {
			lines = []string{Row(append(row[:len(row):len(row)], make([]string, width-len(row))...)), Rule(width)}
		}
	}
	return lines
}
