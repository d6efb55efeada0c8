package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// groupCommands puts the commands under headings in the help. Cobra lists any other at the end.
func groupCommands(root *cobra.Command) {
	for _, group := range []struct{ title, names string }{
		{"Everyday:", "agent dashboard onboard sessions status"},
		{"Set up and repair:", "backup config demo doctor migrate models restore salvage"},
		{"Keep it running and reachable:", "acp channels cron gateway health logs message pairing"},
		{"What it knows and may do:", "approvals mcp memory plugins skills trust"},
		{"See why it did that:", "bootstrap bootstrap-graph command-graph commands context explain route tool-pool tools usage"},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		names := strings.Fields(group.names)
		for _, cmd := range root.Commands() {
			if slices.Contains(names, cmd.Name()) {
				cmd.GroupID = group.title
			}
		}
	}
}
