package cli

import (
	"context"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"chela/internal/base/version"
)

func versionCommand(sys *System) *cobra.Command {
	cmd := &cobra.Command{Use: "version", Short: "Print chela's version", Args: cobra.NoArgs}
	return withResult(sys, cmd, func(context.Context, []string) (result, error) {
		report := versionReport{Version: version.Number, Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
		if info, ok := debug.ReadBuildInfo(); ok {
			report.addSource(info.Settings)
		}
		return resultOf(report), nil
	})
}

// versionReport is what `chela version` prints. It names the commit, because all builds between two releases have the same
// version.
type versionReport struct {
	Version  string `json:"version"`
	Commit   string `json:"commit,omitempty"`
	Date     string `json:"date,omitempty"` // It is the date of the commit.
	Modified bool   `json:"modified,omitempty"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

// addSource copies the commit details that Go records in a binary built from a git clone.
func (r *versionReport) addSource(settings []debug.BuildSetting) {
	for _, s := range settings {
		switch s.Key {
		case "vcs.revision":
			r.Commit = s.Value
		case "vcs.time":
			r.Date = s.Value
		case "vcs.modified":
			r.Modified = s.Value == "true"
		}
	}
}

func (r versionReport) String() string {
	source := ""
	if r.Modified {
		source = fmt.Sprintf("commit %.7s of %.10s with changes, ", r.Commit, r.Date)
	} else if r.Commit != "" {
		source = fmt.Sprintf("commit %.7s of %.10s, ", r.Commit, r.Date)
	}
	return fmt.Sprintf("chela %s (%s%s, %s)", r.Version, source, r.Go, r.Platform)
}
