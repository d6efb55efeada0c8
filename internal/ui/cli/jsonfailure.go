package cli

import (
	"io"
	"sync/atomic"

	"github.com/spf13/cobra"
)

// promiseJSON sees to it that a command with --json leaves a script something to parse. The function
// that it returns is called with the command's outcome, and prints a failure that came before any output.
func (sys *System) promiseJSON(cmd *cobra.Command) func(error) {
	if asJSON, _ := cmd.Flags().GetBool("json"); !asJSON {
		return func(error) {}
	}
	out := &watchedWriter{to: sys.Stdout}
	sys.Stdout = out
	return func(err error) {
		if sys.Stdout = out.to; err != nil && err.Error() != "" && !out.written.Load() {
			_ = printJSON(sys.Stdout, map[string]any{"ok": false, "error": err.Error()}) // standard error gets it too
		}
	}
}

type watchedWriter struct {
	to      io.Writer
	written atomic.Bool
}

func (w *watchedWriter) Write(p []byte) (int, error) {
	w.written.Store(true)
	return w.to.Write(p)
}
