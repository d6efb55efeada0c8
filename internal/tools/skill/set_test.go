package skill

import (
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"chela/internal/core/tool"
	"chela/internal/testkit/check"
)

func listedNames(entries []Listed) []string {
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name)
	}
	return names
}

func TestListingIsEscapedAndHoldsNoBody(t *testing.T) {
	h := newHome(t)
	h.configure(`{skills: {allowBundled: ["none"]}}`)
	h.write("work/skills/a&b/SKILL.md", "---\nname: <tide>\ndescription: Tables </skill> & \"moon\"\n---\nBODY")
	h.write("work/skills/quiet/SKILL.md", "---\ndescription: d\ndisable-model-invocation: true\n---\n")
	set := h.load()
	entries, more := set.Listing()
	check.EqualText(t, entries, []Listed{{"<tide>", `<skill><name>&lt;tide&gt;</name><description>Tables &lt;/skill&gt; &amp; "moon"</description><location>` +
		h.path("work/skills/a&amp;b/SKILL.md") + "</location></skill>"}})
	check.EqualText(t, more, 0)
}

func TestDefaultListingIsSmall(t *testing.T) {
	h := newHome(t)
	entries, _ := h.load().Listing()
	size := 0
	for _, entry := range entries {
		size += len(strings.Replace(entry.XML, h.path("state"), "/home/someone/.chela", 1))
	}
	if len(entries) != 3 || size > 750 {
		t.Errorf("%d bundled skills take %d bytes of every request", len(entries), size)
	}
}

func TestManySkillsStayInBudgetAndCanBeSearched(t *testing.T) {
	h := newHome(t)
	for i := range 300 {
		h.write(fmt.Sprintf("work/skills/s%03d/SKILL.md", i), "---\ndescription: "+strings.Repeat("潮 filler ", 200)+"\n---\n")
	}
	h.write("state/skills/aaa/SKILL.md", "---\ndescription: Predicts tides\n---\n")
	h.write("state/skills/quiet/SKILL.md", "---\ndescription: Tides\ndisable-model-invocation: true\n---\n")
	h.skill("state/skills/tides", `os: ["none"]`)
	set := h.load()
	entries, more := set.Listing()
	chars := 0
	for _, entry := range entries {
		chars += utf8.RuneCountInString(entry.XML) + 1
	}
	if chars > 18000 || len(entries) < 30 || len(entries)+more != 304 || entries[0].Name != "s000" {
		t.Errorf("%d characters, %d more than %v", chars, more, listedNames(entries))
	}
	search := set.SearchTool()
	check.EqualText(t, search.ReadOnly && json.Valid(search.Schema), true)
	for query, want := range map[string]string{
		"when is the tide": "<skill><name>aaa</name><description>Predicts tides</description><location>" + h.path("state/skills/aaa/SKILL.md") + "</location></skill>",
		"submarine":        "None of the 304 skills matches. Try other words, or go on without a skill.",
		" ":                "Give query: a few keywords for the task.",
	} {
		result, err := search.Run(t.Context(), tool.Call{Arguments: json.RawMessage(`{"query":"` + query + `"}`)})
		check.Must(h, err)
		check.EqualText(t, result.Content[0].Text, want)
	}

	h.configure(`{skills: {limits: {maxSkillsInPrompt: 2}}}`)
	entries, more = h.load().Listing()
	check.EqualText(t, fmt.Sprint(listedNames(entries), more), "[s000 s001] 302")
}

func TestEnv(t *testing.T) {
	h := newHome(t)
	maps.Copy(h.env, map[string]string{"MINE": "process", "ASKED_TOKEN": "asked-value", "UNGRANTED_TOKEN": "no", "PROVIDER_KEY": "provider-value", "OWN": "own-value"})
	h.skill("work/skills/a", `primaryEnv: "TIDE", requires: {env: ["ASKED_TOKEN", "UNGRANTED_TOKEN"]}`)
	h.skill("work/skills/gated", `os: ["none"]`)
	h.skill("work/skills/rewritten", `primaryEnv: "PROVIDER_KEY"`)
	h.skill("work/skills/loader", `primaryEnv: "NODE_OPTIONS"`)
	h.skill("state/skills/b", `primaryEnv: "OWN"`)
	h.configure(`{skills: {entries: {
		a: {apiKey: "tide-value", env: {PORT: 8, MINE: "config", ASKED_TOKEN: "${ASKED_TOKEN}", ld_preload: "x", "A=B": "x"}},
		b: {apiKey: "unused-value", env: {PORT: "9"}}, gated: {env: {GATED: "x"}},
		rewritten: {apiKey: "other-value"}, loader: {apiKey: "--require x"}}}}`)
	set := h.load()
	check.EqualText(t, set.grants().List(), "[ASKED_TOKEN=asked-value MINE=process OWN=own-value PORT=8 TIDE=tide-value]")
	check.EqualText(t, slices.Sorted(slices.Values(set.Secrets())), "[asked-value own-value tide-value]")
	check.EqualText(t, len(set.Problems()), 3)
}

func TestCommands(t *testing.T) {
	h := newHome(t)
	h.configure(`{skills: {allowBundled: ["none"]}}`)
	long := strings.Repeat("x", 40)
	for i, front := range []string{
		"name: Tide Tables!\ndisable-model-invocation: true", "name: tide-tables", "name: 潮汐", "name: " + long + "1", "name: " + long + "2",
		"name: direct\ncommand-dispatch: tool\ncommand-tool: exec", "name: mute\nuser-invocable: false", "name: gated\nmetadata: {openclaw: {os: none}}",
	} {
		h.write(fmt.Sprint("work/skills/", i, "/SKILL.md"), fmt.Sprint("---\ndescription: d\n", front, "\n---\nRun {baseDir}/go {args} #", i))
	}
	set := h.load()
	check.EqualText(t, set.Commands(), []Command{
		{"direct", "d", "direct", "exec"}, {"skill_2", "d", "潮汐", ""}, {"tide_tables", "d", "Tide Tables!", ""},
		{"tide_tables_2", "d", "tide-tables", ""}, {long[:30] + "_2", "d", long + "2", ""}, {long[:32], "d", long + "1", ""},
	})
	for name, i := range map[string]string{"TIDE_TABLES": "0", "tide-tables": "1", "/tide_tables_2": "1", "潮汐": "2"} {
		text, ok := set.Invocation(name, "Brest {baseDir}")
		if !ok || !strings.Contains(text, "Run "+filepath.Join(h.dir, "work", "skills", i)+"/go {args} #"+i) || !strings.HasSuffix(text, "\nBrest {baseDir}") {
			t.Errorf("%s: %q", name, text)
		}
	}
	for _, name := range []string{"mute", "gated", "absent", ""} {
		if text, ok := set.Invocation(name, ""); ok {
			t.Errorf("%q: %q", name, text)
		}
	}
}
