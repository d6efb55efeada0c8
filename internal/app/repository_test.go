package app_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"chela/internal/core/work"
	"chela/internal/testkit/apptest"
	"chela/internal/testkit/check"
	"chela/internal/testkit/fakemodel"
)

// project is a folder beside the home workspace, in which a rig's turns work.
type project struct {
	*apptest.Rig
	dir string
}

func newProject(t *testing.T, config string, files map[string]string) project {
	p := project{apptest.New(t, apptest.Setup{Config: config}), t.TempDir()}
	for name, text := range files {
		check.WriteFile(t, filepath.Join(p.dir, name), text)
	}
	return p
}

// work runs a turn that makes the calls in one step, and returns the last request.
func (p project) work(text string, calls ...fakemodel.Call) fakemodel.Request {
	p.Helper()
	if len(calls) > 0 {
		p.Model.Play(fakemodel.Reply{Calls: calls}, fakemodel.Reply{Text: "ok"})
	}
	in := apptest.Input(text)
	in.Options.Workspace = p.dir
	outcome := p.Wait(p.Send(in))
	check.Equal(p, outcome.Status, work.OK, outcome.Error)
	return p.Model.LastRequest()
}

func toolCall(name, format string, args ...any) fakemodel.Call {
	return fakemodel.Call{Name: name, Args: fmt.Sprintf(format, args...)}
}

func TestAProjectSuppliesItsRulesAndTheHomeWorkspaceEverythingElse(t *testing.T) {
	skill := "---\nname: %s\ndescription: %s\n---\nText"
	p := newProject(t, "", map[string]string{
		"CLAUDE.md": "project-rules", "SOUL.md": "theirs-soul", "USER.md": "theirs-user", "MEMORY.md": "allergic to theirs-nuts",
		"skills/a/SKILL.md": fmt.Sprintf(skill, "a", "theirs-skill"), "skills/b/SKILL.md": fmt.Sprintf(skill, "b", "project-skill"),
	})
	for name, text := range map[string]string{
		"SOUL.md": "own-soul", "USER.md": "own-user", "IDENTITY.md": "own-identity", "MEMORY.md": "allergic to own-pollen",
		"BOOTSTRAP.md": "first-run-script", "skills/a/SKILL.md": fmt.Sprintf(skill, "a", "own-skill"),
	} {
		p.Write(name, text)
	}
	body := string(p.work("go", toolCall("memory_search", `{"query": "allergic", "corpus": "memory"}`)).Body)
	check.Contains(t, body, "project-rules", "project-skill", "own-soul", "own-user", "own-identity", "own-pollen", "own-skill",
		filepath.Join(p.Workspace, "MEMORY.md"))
	check.Omits(t, body, "theirs-", "first-run-script")
}

func TestNotesGoToTheHomeWorkspace(t *testing.T) {
	p := newProject(t, "tools: {fs: {workspaceOnly: true}}", map[string]string{"MEMORY.md": "theirs\n", "memory/pool.go": "package memory"})
	p.work("go",
		toolCall("write", `{"path": "MEMORY.md", "content": "likes tea", "append": true}`),
		toolCall("write", `{"path": "memory/2026-03-01.md", "content": "a day"}`),
		toolCall("write", `{"path": %q, "content": "by full path"}`, filepath.Join(p.Workspace, "memory", "people.md")),
		toolCall("write", `{"path": "memory/README.md", "content": "the allocator"}`),
		toolCall("write", `{"path": "./USER.md", "content": "a guide"}`))
	check.Equal(t, p.Read("MEMORY.md")+"|"+p.Read("memory/2026-03-01.md")+"|"+p.Read("memory/people.md"), "likes tea|a day|by full path")
	for name, want := range map[string]string{"MEMORY.md": "theirs\n", "memory/2026-03-01.md": "", "memory/README.md": "the allocator", "USER.md": "a guide"} {
		check.Equal(t, check.ReadIfAny(filepath.Join(p.dir, name)), want, name)
	}
}

func TestOnlyTheHomeWorkspaceGetsStarterFiles(t *testing.T) {
	p := newProject(t, "", nil)
	p.dir = filepath.Join(p.dir, "new")
	p.Must(os.Remove(p.Workspace))
	p.Model.Play(fakemodel.Reply{Text: "ok"})
	p.work("hello")
	entries, err := os.ReadDir(p.dir)
	p.Must(err)
	check.Equal(t, len(entries), 0)
	check.Equal(t, p.Read("SOUL.md") != "", true)
}

func TestAFoldersRulesComeOnceAndAgainAfterACompaction(t *testing.T) {
	p := newProject(t, "agents: {defaults: {compaction: {keepRecentTokens: 0}}}", map[string]string{
		"a/AGENTS.md": "\ufeffrules-of-a\r\n", "a/b/claude.md": "rules-of-b", "a/b/x": "x", "a/b/y": "y", "c/AGENTS.md": "rules-of-c",
		"d/x": "x", "node_modules/m/AGENTS.md": "rules-of-a-dependency", "node_modules/m/x": "x",
	})
	outside := filepath.Join(t.TempDir(), "outside.md")
	check.WriteFile(t, outside, "rules-of-nobody")
	p.Must(os.Symlink(outside, filepath.Join(p.dir, "d", "AGENTS.md")))
	read := func(path string) fakemodel.Call { return toolCall("read", `{"path": %q}`, path) }

	first := p.work("one", read("a/b/x"), read("a/b/y"), read("d/x"), read("node_modules/m/x"))
	check.Contains(t, string(first.Body), "rules-of-a", "rules-of-b")
	check.Equal(t, strings.Count(string(first.Body), "rules-of-"), 2)
	p.Restart()
	second := p.work("two", read("a/b/x"), toolCall("exec", `{"command": "cd c && true"}`))
	check.Contains(t, string(second.Body), "rules-of-c")
	check.Equal(t, strings.Count(string(second.Body), "rules-of-"), 3)
	check.EqualText(t, second.Messages[:len(first.Messages)], first.Messages, "the prefix")

	p.Model.Play(fakemodel.Reply{Text: strings.Repeat("talk ", 2000)})
	p.work("three")
	p.Model.Play(fakemodel.Reply{Calls: []fakemodel.Call{toolCall("write", `{"path": "MEMORY.md", "content": "saved", "append": true}`)}},
		fakemodel.Reply{Text: "a summary"})
	p.work("/compact")
	check.Equal(t, p.Read("MEMORY.md"), "saved\n", "the flush")
	check.Equal(t, check.ReadIfAny(filepath.Join(p.dir, "MEMORY.md")), "")
	check.Equal(t, strings.Count(string(p.work("four", read("a/b/x")).Body), "rules-of-"), 2)
}

func TestAPatchPutsNoNoteInTheProject(t *testing.T) {
	p := newProject(t, `tools: {exec: {applyPatch: {allowModels: ["a"]}}}`, nil)
	add := func(path string) string {
		patch := fmt.Sprintf("*** Begin Patch\n*** Add File: %s\n+tea\n*** End Patch", path)
		results := p.work("note it", toolCall("apply_patch", `{"input": %q}`, patch)).Results()
		return results[len(results)-1]
	}
	for _, name := range []string{"MEMORY.md", "memory/2026-03-01.md"} {
		atHome := filepath.Join(p.Workspace, name)
		check.Contains(t, add(name), "Nothing was changed", atHome)
		check.Equal(t, check.ReadIfAny(filepath.Join(p.dir, name)), "")
		add(atHome)
		check.Equal(t, p.Read(name), "tea\n")
	}
	check.Contains(t, add("./MEMORY.md"), "Created")
}
