package reply

import "strings"

// Fence tracks, line by line, whether Markdown text is inside a fenced code block.
type Fence struct{ delimiter string }

// Open reports whether the lines so far end inside a block.
func (f Fence) Open() bool { return f.delimiter != "" }

// Advance takes the next line, and reports whether it opens or closes a block.
func (f *Fence) Advance(line string) bool {
	bare := strings.TrimSpace(line)
	if !f.Open() {
		f.delimiter = fenceDelimiter(bare)
		return f.Open()
	}
	if strings.HasPrefix(bare, f.delimiter) && strings.Trim(bare, f.delimiter[:1]) == "" {
		f.delimiter = ""
	}
	return !f.Open()
}

// fenceDelimiter returns the run of backticks or tildes with which a line opens a block of code.
func fenceDelimiter(line string) string {
	for _, mark := range []string{"`", "~"} {
		if rest := strings.TrimLeft(line, mark); len(line)-len(rest) >= 3 && !strings.Contains(rest, "`") {
			return line[:len(line)-len(rest)]
		}
	}
	return ""
}
