package app

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"chela/internal/texts"
	"chela/internal/toolpool"
	"chela/internal/tools/selfupdate"
	"chela/internal/transcript"
	"chela/internal/work"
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
	key, agent, err := a.sessionKey("", in.SessionKey)
	if err != nil {
		return s, err
	}
	if in.Options.PromptMode, err = work.ParsePromptMode(string(in.Options.PromptMode)); err != nil {
		return s, invalid("%w", err)
	}
	session, err := a.store.Session(key)
	if ignoreNotFound(err) != nil {
		return s, err
	}
	session.Key, in.SessionKey = key, key
	if in.Lane == work.Nested && agent.Subagents.MaxSpawnDepth == 1 { // as its parent would see to
		in.Options.Tools.Deny = append(slices.Clip(in.Options.Tools.Deny), "sessions_spawn")
	}
	preview, rest, err := a.builtin.Survey(ctx, a.Snapshot(), agent, session, in)
	if err != nil {
		return s, err
	}
	s = Surface{
		SessionKey: key, Workspace: agent.Workspace, Model: strings.Trim(preview.Request.Model.Ref(), "/"), PromptBytes: len(preview.Request.System),
		Tools: preview.Pool.Entries(), Removed: preview.Pool.Removed(), Steps: slices.Clone(a.started), Notices: preview.Notices,
		Commands: slices.DeleteFunc(a.Commands(in), func(c Command) bool { return !c.openTo(in) }),
	}
	if in.Options.Workspace != "" {
		s.Workspace = in.Options.Workspace
	}
	for _, stage := range preview.Stages {
		s.Steps = append(s.Steps, StepOf(stage, "attempt"))
	}
	for _, name := range rest {
		s.Steps = append(s.Steps, Step{Name: name, Source: "attempt"})
	}
	return s, nil
}

// Match is a command or a tool that a prompt points to.
type Match struct {
	Kind   string  `json:"kind"`
	Name   string  `json:"name"`
	Score  float64 `json:"score"`
	Source string  `json:"source"`
}

// Route gives the commands that a prompt names, then the best command, the best tool, and the rest by score.
func (s Surface) Route(prompt string, limit int) []Match {
	var candidates []toolpool.Candidate
	var all []Match
	for _, c := range s.Commands {
		candidates = append(candidates, toolpool.Candidate{Name: "/" + c.Name, Description: c.Summary, BuiltIn: c.Source == BuiltIn})
		all = append(all, Match{Kind: "command", Name: c.Name, Source: string(c.Source)})
	}
	for _, t := range s.Tools {
		candidates, all = append(candidates, t.Candidate()), append(all, Match{Kind: "tool", Name: t.Name, Source: t.Source})
	}
	var named, best, rest []int
	words := strings.FieldsFunc(strings.ToLower(prompt), func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(",:;?!`\"'()", r) })
	for at, word := range words {
		name, slash := strings.CutPrefix(strings.TrimSuffix(word, "."), "/")
		i := slices.IndexFunc(s.Commands, func(c Command) bool { return c.answersTo(name) })
		if (slash || at == 0 && len(words) == 1) && i >= 0 && !slices.Contains(named, i) {
			named = append(named, i)
		}
	}
	top := 1.0
	for _, found := range toolpool.Rank(candidates, prompt) {
		all[found.Index].Score, top = math.Round(found.Score*1000)/1000, max(top, math.Ceil(found.Score))
		if !slices.Contains(named, found.Index) {
			rest = append(rest, found.Index)
		}
	}
	for _, i := range named {
		all[i].Score = top + 1
	}
	for _, kind := range []string{"command", "tool"} {
		if at := slices.IndexFunc(rest, func(i int) bool { return all[i].Kind == kind }); at >= 0 && (kind == "tool" || named == nil) {
			best = append(best, rest[at])
			rest = slices.Delete(rest, at, at+1)
		}
	}
	matches := []Match{}
	for _, i := range slices.Concat(named, best, rest) {
		matches = append(matches, all[i])
	}
	return matches[:min(len(matches), limit)]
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

func (a *App) gatewayTool() toolpool.Source {
	return selfupdate.Host{Restart: a.restart, Status: func(ctx context.Context) (any, error) { return a.Status(ctx) }}.Source
}

// Recent gives a line for each of the last messages that a session has stored.
func (a *App) Recent(_ context.Context, key string) (lines []string, err error) {
	const most = 20
	session, err := a.store.Session(key)
	if err != nil {
		return nil, ignoreNotFound(err)
	}
	entries, err := a.store.Live(session)
	messages := transcript.Messages(entries)
	for _, m := range messages[max(len(messages)-most, 0):] {
		text := m.Text()
		for _, call := range m.Calls() {
			text += " [calls " + call.Name + "]"
		}
		lines = append(lines, fmt.Sprintf("%s: %s", m.Role, texts.Line(text, 160)))
	}
	return lines, err
}
