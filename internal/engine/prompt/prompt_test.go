package prompt

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"chela/internal/core/work"
	"chela/internal/host/workspace"
	"chela/internal/testkit/check"
)

// everything makes every section apply.
func everything() Facts {
	return Facts{
		Tools: []string{"exec", "gateway", "memory_search", "message", "read", "skill_search", "write"}, Owner: true, Private: true,
		Workspace: "/w", Sandbox: "Commands are confined.", TimeZone: "Asia/Shanghai", Host: "box", OS: "linux", Shell: "bash", Model: "p/m",
		ReasoningTags: true, Heartbeats: true, Channels: []Channel{{Name: "telegram", Capabilities: []string{"files", "buttons"}}},
		Skills: []Skill{{Name: "tide", XML: "<skill><name>tide</name></skill>"}}, MoreSkills: 3,
		Files: []workspace.File{{Name: "AGENTS.md", Text: "Be brief."}}, FileChars: 1000, TotalChars: 3000, Extra: "Answer in French.",
	}
}

func names(p Prompt) string {
	var list []string
	for _, part := range p {
		list = append(list, part.Name)
	}
	return strings.Join(slices.Compact(list), " ")
}

func TestModesAndTheOrderOfAssembly(t *testing.T) {
	for mode, want := range map[work.PromptMode]string{
		work.FullPrompt: "identity tooling tool-call-style safety cli memory self-update workspace sandbox user reply-tags reasoning-tags " +
			"messaging silent-replies heartbeats runtime skills tide skills project-context AGENTS.md per-run",
		work.MinimalPrompt: "identity tooling workspace AGENTS.md runtime per-run",
		work.NoPrompt:      "identity per-run",
	} {
		facts := everything()
		facts.Mode = mode
		if got := names(Build(facts)); got != want {
			t.Errorf("mode %q:\n got %s\nwant %s", mode, got, want)
		}
	}
	if bare := Build(Facts{Mode: work.NoPrompt}).String(); bare == "" || strings.Contains(bare, "\n") {
		t.Errorf("the mode none gives %q, not one line", bare)
	}
}

func TestASectionAppearsOnlyWhereItApplies(t *testing.T) {
	without := func(tool string) func(*Facts) {
		return func(f *Facts) { f.Tools = slices.DeleteFunc(f.Tools, func(name string) bool { return name == tool }) }
	}
	for gone, change := range map[string]func(*Facts){
		"memory":         without("memory_search"),
		"messaging":      without("message"),
		"skills":         without("read"),
		"self-update":    func(f *Facts) { f.Private = false },
		"cli":            func(f *Facts) { f.Owner = false },
		"sandbox":        func(f *Facts) { f.Sandbox = "" },
		"reply-tags":     func(f *Facts) { f.Channels = nil },
		"reasoning-tags": func(f *Facts) { f.ReasoningTags = false },
		"heartbeats":     func(f *Facts) { f.Heartbeats = false },
		"silent-replies": func(f *Facts) { f.Heartbeats, f.Channels = false, nil },
		"tooling":        func(f *Facts) { f.Tools = nil },
		"workspace":      func(f *Facts) { f.Tools = []string{"message"} },
	} {
		facts := everything()
		change(&facts)
		if got := strings.Fields(names(Build(facts))); slices.Contains(got, gone) {
			t.Errorf("%s is still among %v", gone, got)
		}
	}
}

func TestAGuestIsToldNothingAboutTheMachine(t *testing.T) {
	facts := everything()
	facts.Owner, facts.Private, facts.Tools = false, false, []string{"web_fetch"}
	if text := Build(facts).String(); strings.Contains(text, "/w") || strings.Contains(text, "box") || !strings.Contains(text, "guest") {
		t.Error(text)
	}
}

func TestOneLargeFileCannotStarveTheOthers(t *testing.T) {
	facts := Facts{FileChars: 1000, TotalChars: 1200, Files: []workspace.File{
		{Name: "AGENTS.md", Text: "START" + strings.Repeat("规", 5000) + "END"},
		{Name: "SOUL.md", Text: strings.Repeat("s", 200)},
	}}
	p := Build(facts)
	large, small := p[len(p)-2], p[len(p)-1]
	check.Contains(t, large.Text, "START", "END", "4008 of its 5008 characters")
	if !strings.Contains(large.Cut, "AGENTS.md") || !strings.Contains(large.Cut, "4008 of its 5008") || !utf8.ValidString(large.Text) {
		t.Errorf("the owner is told %q", large.Cut)
	}
	if small.Cut != "" || !strings.HasSuffix(small.Text, facts.Files[1].Text) {
		t.Errorf("the small file became %+v", small)
	}
}

func TestBudgetsHoldForAnyFiles(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		facts := Facts{FileChars: 1 + random.IntN(300), TotalChars: 1 + random.IntN(900)}
		wanted := 0
		for i := range 1 + random.IntN(8) {
			size := 1 + random.IntN(400)
			facts.Files = append(facts.Files, workspace.File{Name: fmt.Sprint(i), Text: strings.Repeat("🦀", size)})
			wanted += min(size, facts.FileChars)
		}
		if got := strings.Count(Build(facts).String(), "🦀"); got != min(wanted, facts.TotalChars) {
			t.Fatalf("%d characters of %d wanted, with a total of %d", got, wanted, facts.TotalChars)
		}
	}
}

func TestTransformsAndChangesAreNamed(t *testing.T) {
	before := Build(everything())
	wrapped := before.Transformed("provider", "first\n"+before.String())
	if wrapped.String() != "first\n"+before.String() || !slices.Equal(wrapped.Changes(before), []string{"provider"}) {
		t.Errorf("wrapped: %s", names(wrapped))
	}
	if replaced := before.Transformed("plugin", "other"); replaced.String() != "other" || names(replaced) != "plugin" {
		t.Errorf("replaced: %+v", replaced)
	}
	facts := everything()
	facts.Files[0].Text = "Be long."
	check.Equal(t, Build(facts).Changes(before), []string{"AGENTS.md"}, "changes")
}
