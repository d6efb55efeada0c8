package app

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"chela/internal/base/texts"
	"chela/internal/core/work"
	"chela/internal/tools/toolpool"
)

// Surface is what a run could do, taken from the very stages that it would go through.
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
	Source string `json:"source"` // "start-up" or "attempt"
	Ran    bool   `json:"ran"`
	// Ms is how long it took, if it ran.
	Ms float64 `json:"ms"`
}

// StepOf describes a stage that has run.
func StepOf(stage work.Stage, source string) Step {
	return Step{Name: stage.Name, Source: source, Ran: true, Ms: float64(stage.Took.Microseconds()) / 1000}
}

// startup notes the steps of Open as they end.
type startup struct {
	steps []Step
	lap   time.Time
}

func (s *startup) done(name string) {
	s.steps, s.lap = append(s.steps, StepOf(work.Stage{Name: name, Took: time.Since(s.lap)}, "start-up")), time.Now()
}

// Surface reports what a run of in could do. It asks no model, and needs none.
func (a *App) Surface(ctx context.Context, in work.Input) (s Surface, err error) {
	agent, session, err := a.suppose(ctx, &in)
	if err != nil {
		return s, err
	}
	if in.Lane == work.Nested && agent.Subagents.MaxSpawnDepth == 1 { // as its parent would see to
		in.Options.Tools.Deny = append(slices.Clip(in.Options.Tools.Deny), "sessions_spawn")
	}
	preview, rest, err := a.builtin.Survey(ctx, a.Snapshot(), agent, session, in)
	if err != nil {
		return s, err
	}
	s = Surface{
		SessionKey: in.SessionKey, Workspace: cmp.Or(in.Options.Workspace, agent.Workspace),
		Model: strings.Trim(preview.Request.Model.Ref(), "/"), PromptBytes: len(preview.Request.System),
		Tools: preview.Pool.Entries(), Removed: preview.Pool.Removed(), Steps: slices.Clone(a.started), Notices: preview.Notices,
		Commands: slices.DeleteFunc(a.Commands(in), func(c Command) bool { return !c.openTo(in) }),
	}
	for _, stage := range preview.Stages {
		s.Steps = append(s.Steps, StepOf(stage, "attempt"))
	}
	for _, name := range rest {
		s.Steps = append(s.Steps, Step{Name: name, Source: "attempt"})
	}
	return s, nil
}

// ToolLines lists tools as Markdown, each with its rule if one removed it.
func ToolLines(entries []toolpool.Entry) (lines []string) {
	for _, e := range entries {
		marks, says := strings.TrimSpace(e.Source+" "+e.Origin), texts.Line(e.Description, 120)
		if end := strings.Index(says, ". "); end > 0 {
			says = says[:end+1]
		}
		if e.ReadOnly {
			marks += ", read-only"
		}
		if e.OnDemand {
			marks += ", on demand"
		}
		if e.RenamedFrom != "" {
			marks += ", renamed from " + e.RenamedFrom
		}
		if e.Removed {
			says = e.Rule
		}
		lines = append(lines, fmt.Sprintf("- `%s` (%s): %s", e.Name, marks, says))
	}
	return lines
}

func (a *App) toolsCommand(ctx context.Context, in work.Input, args string) (answer, error) {
	s, err := a.Surface(ctx, in)
	if err != nil {
		return answer{}, err
	}
	if strings.EqualFold(strings.TrimLeft(args, "-"), "why") {
		return say("Tools removed: %d\n%s", len(s.Removed), cmp.Or(strings.Join(ToolLines(s.Removed), "\n"), "No rule keeps a tool out."))
	}
	var names []string
	for _, t := range s.Tools {
		names = append(names, "`"+t.Name+"`")
	}
	return say("Tools (%d): %s\nRemoved: %d; /tools why gives the rules.", len(names), cmp.Or(strings.Join(names, ", "), "none"), len(s.Removed))
}
