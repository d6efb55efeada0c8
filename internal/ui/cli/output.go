package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"

	"golang.org/x/term"

	"chela/internal/base/texts"
)

// result is a command's output: the value that --json prints, and the text that is printed otherwise.
// Nothing is printed for a nil value or an empty text.
type result struct {
	value any
	text  string
}

// resultOf returns the result for a report that formats itself.
func resultOf(report fmt.Stringer) result { return result{report, report.String() + "\n"} }

// print writes a result to standard output. Its text loses any control characters, and ends with a newline.
func (sys *System) print(r result, asJSON bool) (err error) {
	if asJSON && r.value != nil {
		return printJSON(sys.Stdout, r.value)
	} else if !asJSON && r.text != "" {
		_, err = fmt.Fprintln(sys.Stdout, texts.Printable(strings.TrimSuffix(r.text, "\n")))
	}
	return err
}

// fieldList builds text of "Label: value" lines whose values all start at one column.
type fieldList struct {
	strings.Builder
	column int
}

// add writes one line, unless the value is empty.
func (l *fieldList) add(label, value string) {
	if value != "" {
		fmt.Fprintf(l, "%-*s%s\n", l.column, label+":", value)
	}
}

func printJSON(w io.Writer, value any) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

func inColumns(rows ...string) string {
	var out strings.Builder
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	fmt.Fprint(table, strings.Join(rows, "\n"))
	_ = table.Flush() // into memory
	return out.String()
}
