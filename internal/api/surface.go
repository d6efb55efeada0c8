package api

import (
	"fmt"
	"strings"

	"chela/internal/base/texts"
	"chela/internal/core/work"
	"chela/internal/tools/toolpool"
)

// Surface describes what a run could do. It comes from the same stages that a real run goes through.
type Surface struct {
	SessionKey  string           `json:"sessionKey"`
	Workspace   string           `json:"workspace"`
	Model       string           `json:"model"`
	PromptBytes int              `json:"promptBytes"`
	Tools       []toolpool.Entry `json:"tools"`
	Removed     []toolpool.Entry `json:"removed"`
	Commands    []Command        `json:"commands"`
	Steps       []Step           `json:"steps"`
	Notices     []string         `json:"notices,omitempty"`
}

// Step is a stage of starting chela or a run.
type Step struct {
	Name   string `json:"name"`
	Source string `json:"source"` // It is "start-up" or "attempt".
	Ran    bool   `json:"ran"`
	// Ms is how many milliseconds the stage took, if it ran.
	Ms float64 `json:"ms"`
}

// StepOf describes a stage that has run.
func StepOf(stage work.Stage, source string) Step {
	return Step{Name: stage.Name, Source: source, Ran: true, Ms: float64(stage.Took.Microseconds()) / 1000}
}

// ToolLines lists tools as Markdown. A tool that was removed is shown with the rule that removed it.
func ToolLines(entries []toolpool.Entry) (lines []string) {
	for _, e := range entries {
		labels, summary := strings.TrimSpace(e.Source+" "+e.Origin), texts.Line(e.Description, 120)
		if end := strings.Index(summary, ". "); end > 0 {
			summary = summary[:end+1]
		}
		if e.ReadOnly {
			labels += ", read-only"
		}
		if e.OnDemand {
			labels += ", on demand"
		}
		if e.RenamedFrom != "" {
			labels += ", renamed from " + e.RenamedFrom
		}
		if e.Removed {
			summary = e.Rule
		}
		lines = append(lines, fmt.Sprintf("- `%s` (%s): %s", e.Name, labels, summary))
	}
	return lines
}
