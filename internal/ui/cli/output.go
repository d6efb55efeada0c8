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

// show prints a report as JSON, or in its own words.
func (sys *System) show(report fmt.Stringer, asJSON bool) error {
	if asJSON {
		return printJSON(sys.Stdout, report)
	}
	_, err := fmt.Fprintln(sys.Stdout, texts.Printable(report.String()))
	return err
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

func inColumns(rows []string) string {
	var out strings.Builder
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	fmt.Fprint(table, strings.Join(rows, "\n"))
	_ = table.Flush() // into memory
	return out.String()
}
