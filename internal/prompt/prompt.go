// Package prompt builds the system prompt. It is a pure function of facts that do not change from
// turn to turn, so that providers can cache it; the time goes with each message instead.
package prompt

import (
	"embed"
	"fmt"
	"strings"
	"unicode/utf8"

	"chela/internal/workspace"
)

//go:embed sections/*.md
var prose embed.FS

// Facts are all that a prompt depends on.
type Facts struct {
	HasTools  bool
	Workspace string
	OS, Shell string
	Model     string

	Files                 []workspace.File
	FileChars, TotalChars int // budgets for Files

	Extra string // added for one run
}

// Build returns the prompt, and a notice for the user about each file that had to be cut.
func Build(f Facts) (prompt string, notices []string) {
	sections := []string{text("identity")}
	if f.HasTools {
		sections = append(sections, text("tooling"))
	}
	sections = append(sections, text("safety"),
		"## Workspace\n\nYour working folder is "+f.Workspace+". Relative paths start there.",
		fmt.Sprintf("## Runtime\n\nOS: %s. Shell: %s. Model: %s. Each user message begins with the time it was sent.", f.OS, f.Shell, f.Model))
	if len(f.Files) > 0 {
		sections = append(sections, "# Project Context\n\nThe user keeps these files in the workspace to instruct you. Follow them.")
	}
	for _, file := range f.Files {
		budget := min(f.FileChars, f.TotalChars/len(f.Files))
		if size := utf8.RuneCountInString(file.Text); size > budget {
			cut := fmt.Sprintf("%s is too long for the prompt: the last %d of its %d characters were left out.", file.Name, size-budget, size)
			file.Text = string([]rune(file.Text)[:budget]) + "\n\n[" + cut + " Read the file for the rest.]"
			notices = append(notices, cut)
		}
		sections = append(sections, "## "+file.Name+"\n\n"+file.Text)
	}
	if f.Extra != "" {
		sections = append(sections, f.Extra)
	}
	return strings.Join(sections, "\n\n"), notices
}

func text(section string) string {
	data, _ := prose.ReadFile("sections/" + section + ".md") // embedded
	return strings.TrimSpace(string(data))
}
