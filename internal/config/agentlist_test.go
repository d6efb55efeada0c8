package config

import (
	"fmt"
	"testing"
	"time"
	_ "time/tzdata"

	"chela/internal/core/llm"
)

func TestAgentsInBothForms(t *testing.T) {
	const defaults = `model: {primary: "p/a", fallbacks: ["p/b"]}, thinkingDefault: "low", userTimezone: "Asia/Shanghai"`
	const coder = `name: "Coder", model: "p/c", tools: {exec: {timeoutSec: 5}, deny: ["write"]}`
	for _, agents := range []string{
		`defaults: {` + defaults + `}, list: [{id: "Coder", ` + coder + `}, {id: "home", default: true}, {id: "x", workspace: "x", thinkingDefault: "HIGH"}]`,
		`defaults: {` + defaults + `, systemAgent: {agentId: "home"}}, ownership: "explicit",
		 entries: {Coder: {` + coder + `}, home: {}, x: {workspace: "x", thinkingDefault: "high"}}`,
	} {
		h := newHome(t, `{tools: {deny: ["read"], fs: {workspaceOnly: true}, exec: {backgroundMs: 7}}, agents: {`+agents+`}}`)
		equal(t, h.load().AgentIDs(), []string{"home", "coder", "x"})
		equal(t, warnings(h.load()), "")

		main, coder, x := h.agent(""), h.agent("CODER"), h.agent("x")
		equal(t, []bool{main.Default, coder.Default}, []bool{true, false})
		equal(t, []string{main.Workspace, coder.Workspace, x.Workspace}, []string{h.path("workspace"), h.path("workspace-coder"), h.path("x")})
		equal(t, []ModelChoice{main.Model, coder.Model}, []ModelChoice{{"p/a", []string{"p/b"}}, {Primary: "p/c"}})
		equal(t, []string{coder.ThinkingDefault, x.ThinkingDefault}, []string{"low", "high"})
		equal(t, []int{coder.Tools.Exec.TimeoutSeconds, coder.Tools.Exec.BackgroundMs}, []int{5, 7})
		equal(t, coder.Tools.FS.WorkspaceOnly, true)
		equal(t, coder.Tools.Deny, []string{"read"})
		equal(t, coder.TimeoutSeconds, 600)
		equal(t, coder.Location().String(), "Asia/Shanghai")

		_, err := h.load().Agent("nobody")
		contains(t, fmt.Sprint(err), "nobody", "home, coder, x")
	}
	equal(t, newHome(t, "{}").agent("Main").Location(), time.Local)
	equal(t, newHome(t, "{agents: {entries: {z: {}, a: {}}}}").agent("").ID, "z")
}

func TestTimeZoneInAnyCase(t *testing.T) {
	for typed, offset := range map[string]int{" utc ": 0, "america/new york": -5 * 3600} {
		zone := newHome(t, fmt.Sprintf("{agents: {defaults: {userTimezone: %q}}}", typed)).agent("").Location()
		_, got := time.Date(2020, 1, 1, 0, 0, 0, 0, zone).Zone()
		equal(t, got, offset)
	}
}

func TestBadAgents(t *testing.T) {
	for agents, want := range map[string]string{
		`list: [{name: "x"}]`:                       "needs an id",
		`entries: {"../x": {}}`:                     "needs an id",
		`entries: {"a/b": {}}`:                      "needs an id",
		`entries: {a: {id: "b"}}`:                   "differs",
		`list: [{id: "a"}], entries: {A: {}}`:       "already an agent a",
		`defaults: {systemAgent: {agentId: "mai"}}`: "did you mean main?",
	} {
		newHome(t, "{agents: {"+agents+"}}").refused(want)
	}
}

func TestPolicies(t *testing.T) {
	h := newHome(t, `{tools: {profile: "minimal", deny: ["exec"], byProvider: {P: {deny: ["a"]}, "p/m.1": {deny: ["b"]}, q: {deny: ["c"]}}},
		agents: {entries: {plain: {}, own: {tools: {profile: "coding", byProvider: {p: {allow: ["d"]}}}}, wider: {tools: {alsoAllow: ["read"]}}}}}`)
	equal(t, h.agent("plain").Policies("z", "m"), []NamedPolicy{{"tools", ToolPolicy{Profile: "minimal", Deny: []string{"exec"}}}})
	equal(t, h.agent("own").Policies("p", "m.1"), []NamedPolicy{
		{"tools", ToolPolicy{Deny: []string{"exec"}}},
		{"tools.byProvider.P", ToolPolicy{Deny: []string{"a"}}},
		{`tools.byProvider["p/m.1"]`, ToolPolicy{Deny: []string{"b"}}},
		{"agents.entries.own.tools", ToolPolicy{Profile: "coding"}},
		{"agents.entries.own.tools.byProvider.p", ToolPolicy{Allow: []string{"d"}}},
	})
	equal(t, h.agent("wider").Policies("z", "m")[:2], []NamedPolicy{
		{"tools", ToolPolicy{Profile: "minimal", AlsoAllow: []string{"read"}}},
		{"tools", ToolPolicy{Deny: []string{"exec"}}},
	})
}

func TestEveryThinkingLevelIsAccepted(t *testing.T) {
	for _, level := range llm.ThinkingLevels() {
		h := newHome(t, fmt.Sprintf(`{agents: {defaults: {thinkingDefault: %[1]q}, list: [{id: "a", thinkingDefault: %[1]q}]}}`, level))
		equal(t, h.agent("").ThinkingDefault, level)
	}
}
