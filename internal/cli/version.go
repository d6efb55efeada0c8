package cli

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"chela/internal/app"
)

func versionCommand(sys *System) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "version",
		Short: "Print chela's version",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			platform := runtime.GOOS + "/" + runtime.GOARCH
			if asJSON {
				return printJSON(sys.Stdout, map[string]string{"version": app.Version, "go": runtime.Version(), "platform": platform})
			}
			_, err := fmt.Fprintf(sys.Stdout, "chela %s (%s, %s)\n", app.Version, runtime.Version(), platform)
			return err
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}
