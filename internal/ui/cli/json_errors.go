package cli

import (
	"io"
	"sync/atomic"

	"github.com/spf13/cobra"
)

// reportErrorsAsJSON makes sure that a command with --json always prints JSON. Call the returned function with the
// command's error; it prints that error as JSON if the command has printed nothing.
func (sys *System) reportErrorsAsJSON(cmd *cobra.Command) func(error) {
	if asJSON, _ := cmd.Flags().GetBool("json"); !asJSON {
		return func(error) {}
	}
	out := &trackingWriter{to: sys.Stdout}
	sys.Stdout = out
	return func(err error) {
		if sys.Stdout = out.to; err != nil && err.Error() != "" && !out.written.Load() {
			_ = printJSON(sys.Stdout, map[string]any{"ok": false, "error": err.Error()}) // The error is also printed to standard error.
		}
	}
}

type trackingWriter struct {
	to      io.Writer
	written atomic.Bool
}

func (w *trackingWriter) Write(p []byte) (int, error) {
	w.written.Store(true)
	return w.to.Write(p)
}
