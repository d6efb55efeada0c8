package config

import (
	"fmt"
	"testing"
	"time"
	_ "time/tzdata"

	"chela/internal/core/llm"
	"chela/internal/testkit/check"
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
		check.Equal(t, h.load().AgentIDs(), []string{"home", "coder", "x"})
		check.Equal(t, warnings(h.load()), "")

		main, coder, x := h.agent(""), h.agent("CODER"), h.agent("x")
		check.Equal(t, []bool{main.Default, coder.Default}, []bool{true, false})
		check.Equal(t, []string{main.Workspace, coder.Workspace, x.Workspace}, []string{h.path("workspace"), h.path("workspace-coder"), h.path("x")})
		check.Equal(t, []ModelChoice{main.Model, coder.Model}, []ModelChoice{{"p/a", []string{"p/b"}}, {Primary: "p/c"}})
		check.Equal(t, []string{coder.ThinkingDefault, x.ThinkingDefault}, []string{"low", "high"})
		check.Equal(t, []int{coder.Tools.Exec.TimeoutSeconds, coder.Tools.Exec.BackgroundMs}, []int{5, 7})
		check.Equal(t, coder.Tools.FS.WorkspaceOnly, true)
		check.Equal(t, coder.Tools.Deny, []string{"read"})
		check.Equal(t, coder.TimeoutSeconds, 600)
		check.Equal(t, coder.Location().String(), "Asia/Shanghai")

		_, err := h.load().Agent("nobody")
		check.Contains(t, fmt.Sprint(err), "nobody", "home, coder, x")
	}
	check.Equal(t, newHome(t, "{}").agent("Main").Location(), time.Local)
	check.Equal(t, newHome(t, "{agents: {entries: {z: {}, a: {}}}}").agent("").ID, "z")
}

func TestTimeZoneInAnyCase(t *testing.T) {
	for typed, offset := range map[string]int{" utc ": 0, "america/new york": -5 * 3600} {
		zone := newHome(t, fmt.Sprintf("{agents: {defaults: {userTimezone: %q}}}", typed)).agent("").Location()
		_, got := time.Date(2020, 1, 1, 0, 0, 0, 0, zone).Zone()
		check.Equal(t, got, offset)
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
	check.Equal(t, h.agent("plain").Policies("z", "m"), []NamedPolicy{{"tools", ToolPolicy{Profile: "minimal", Deny: []string{"exec"}}}})
	check.Equal(t, h.agent("own").Policies("p", "m.1"), []NamedPolicy{
		{"tools", ToolPolicy{Deny: []string{"exec"}}},
		{"tools.byProvider.P", ToolPolicy{Deny: []string{"a"}}},
		{`tools.byProvider["p/m.1"]`, ToolPolicy{Deny: []string{"b"}}},
		{"agents.entries.own.tools", ToolPolicy{Profile: "coding"}},
		{"agents.entries.own.tools.byProvider.p", ToolPolicy{Allow: []string{"d"}}},
	})
	check.Equal(t, h.agent("wider").Policies("z", "m")[:2], []NamedPolicy{
		{"tools", ToolPolicy{Profile: "minimal", AlsoAllow: []string{"read"}}},
		{"tools", ToolPolicy{Deny: []string{"exec"}}},
	})
}

func TestEveryThinkingLevelIsAccepted(t *testing.T) {
	for _, level := range llm.ThinkingLevels() {
		h := newHome(t, fmt.Sprintf(`{agents: {defaults: {thinkingDefault: %[1]q}, list: [{id: "a", thinkingDefault: %[1]q}]}}`, level))
		check.Equal(t, h.agent("").ThinkingDefault, level)
	}
}
