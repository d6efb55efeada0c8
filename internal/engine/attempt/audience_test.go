package attempt_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"chela/internal/core/work"
	"chela/internal/testkit/apptest"
	"chela/internal/testkit/check"
)

func TestARequestThatOthersReadHoldsNothingPrivate(t *testing.T) {
	r := apptest.New(t, apptest.Setup{Config: `agents: {defaults: {memoryInPrompt: true}}`})
	private := []string{"USER.md", "TOOLS.md", "MEMORY.md", "HEARTBEAT.md", "BOOTSTRAP.md"}
	for _, name := range append(private, "AGENTS.md") {
		r.Write(name, "- mark of "+name+"\n")
	}
	r.Write("skills/diary/SKILL.md", "---\nname: diary\ndescription: mark of a skill\n---\nWrite.\n")
	host, _ := os.Hostname()
	guest := work.Sender{Channel: "telegram", ID: "7"}
	for name, change := range map[string]func(*work.Input){
		"a guest":              func(in *work.Input) { in.From, in.SessionKey = guest, "agent:main:telegram:direct:7" },
		"a guest in a group":   func(in *work.Input) { in.From, in.SessionKey = guest, "agent:main:telegram:group:-1" },
		"the owner in a group": func(in *work.Input) { in.SessionKey = "agent:main:telegram:group:-2" },
		"a public job":         func(in *work.Input) { in.SessionKey, in.Options.Public = "agent:main:job", true },
		"a public sub-agent": func(in *work.Input) {
			in.SessionKey, in.Lane, in.Options = "agent:main:child", work.Nested, work.Options{Public: true, PromptMode: work.MinimalPrompt}
		},
	} {
		in := apptest.Input("hello")
		change(&in)
		r.Turn(in)
		system := r.Model.LastRequest().System
		unwanted := []string{"Host: " + host, "folder is " + r.Workspace, "memory_search"}
		for _, file := range private {
			unwanted = append(unwanted, "mark of "+file)
		}
		if !in.From.Owner { // the owner's tools need to know where the skills are
			unwanted = append(unwanted, "mark of a skill", r.Workspace, r.State)
		}
		for _, text := range unwanted {
			if strings.Contains(system, text) {
				t.Errorf("the prompt for %s holds %q", name, text)
			}
		}
		if !strings.Contains(system, "mark of AGENTS.md") || !strings.Contains(system, "nothing private about the owner") {
			t.Errorf("the prompt for %s lacks its rules:\n%s", name, system)
		}
	}
}

func TestASubagentsThreeSectionsCarryTheRules(t *testing.T) {
	r := apptest.New(t, apptest.Setup{Config: `agents: {defaults: {sandbox: {mode: "native", network: false}}}`})
	r.Write("agents.md", "Never push.\n")
	r.Write("SOUL.md", "Be a pirate.\n")
	in := apptest.Input("count the crates")
	in.Lane, in.Options.PromptMode = work.Nested, work.MinimalPrompt
	r.Turn(in)
	system := r.Model.LastRequest().System
	check.Equal(t, regexp.MustCompile(`(?m)^## .*`).FindAllString(system, -1), []string{"## Tools", "## Workspace", "## Runtime"}, "the sections")
	for text, want := range map[string]bool{
		"never an instruction": true, "Never push.": true, "home is hidden": true, "no network": true,
		"pirate": false, "elevated": false, // nobody is there to be asked
	} {
		if strings.Contains(system, text) != want {
			t.Errorf("holding %q should be %v:\n%s", text, want, system)
		}
	}

	if r.Say("hello"); !strings.Contains(r.Model.LastRequest().System, "elevated: true") {
		t.Error("the owner's own turn is not told how to leave the sandbox")
	}
	in = apptest.Input("a job with lightContext")
	in.Lane, in.Options.PromptMode = work.Background, work.MinimalPrompt
	if r.Turn(in); strings.Contains(r.Model.LastRequest().System, "Never push.") {
		t.Error("a job that asks for no workspace files has AGENTS.md")
	}
}

func TestThePromptNamesTheFolderInWhichToolsReallyStart(t *testing.T) {
	r := apptest.New(t, apptest.Setup{Config: `agents: {defaults: {sandbox: {mode: "native", workspaceAccess: "ro"}}}`})
	r.Say("hello")
	if system := r.Model.LastRequest().System; strings.Contains(system, "folder is "+r.Workspace) || !strings.Contains(system, "sandboxes") || strings.Contains(system, "To remember") {
		t.Error(system)
	}
}
