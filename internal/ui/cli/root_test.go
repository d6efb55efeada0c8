package cli

import (
	"encoding/json"
	"strings"
	"testing"

	"chela/internal/api"
	"chela/internal/config"
	"chela/internal/testkit/apptest"
	"chela/internal/testkit/check"
)

func TestAMistypedCommandGetsASuggestion(t *testing.T) {
	env := config.Env{"HOME": t.TempDir()}
	for typed, meant := range map[string]string{
		"config gt": "get", "models lst": "list", "gateway rn": "run", "skills chek": "check", "memory serch": "search",
		"approvals aprove 1 deny": "approve", "approvals allowlist remov ls": "remove", "mcp lst": "list", "plugins instal": "install",
		"help confg": "config", "help config gt": "get",
	} {
		_, hint, _ := strings.Cut(exits(t, exitUsage, env, strings.Fields(typed)...), "you mean")
		check.Contains(t, hint, meant)
	}
	check.Contains(t, exits(t, exitUsage, env, "config", "set", "env.vars.CHAT", "-100"), "write -- before")
	check.Contains(t, exits(t, 0, env, "help", "config", "get"), "config get [KEY]")
	check.Contains(t, exits(t, 0, env, "help"), "Everyday:")
}

func TestAFailureWithJSONPrintsOneObject(t *testing.T) {
	rig := apptest.New(t, apptest.Setup{})
	for line, key := range map[string]string{
		"sessions show nope": "error", "migrate openclaw nowhere": "error", "restore nothing.zip": "error", "health": "error",
		"agent -m hi --agent nobody": "summary", // it has a shape of its own, and gets no second object
	} {
		var stdout, stderr check.Buffer
		sys := &System{Env: rig.Env, Dir: t.TempDir(), Stdin: strings.NewReader(""), Stdout: &stdout, Stderr: &stderr}
		status := Main(t.Context(), sys, strings.Fields(line+" --json"))
		var answer map[string]any
		if err := json.Unmarshal([]byte(stdout.String()), &answer); err != nil || status == 0 || answer[key] == nil {
			t.Errorf("%s: status %d, %v in %q", line, status, err, stdout.String())
		}
	}
}

func TestStatusSetsALongProblemBelowItsAgent(t *testing.T) {
	var text strings.Builder
	statusReport{Status: api.Status{Agents: []api.AgentStatus{{ID: "main", Workspace: "/w", Problem: "do either:\n\n- this"}}}}.print(&text)
	check.Contains(t, text.String(), "Agent:    main, no model, in /w\n          do either:\n          - this\nSessions:")
}
