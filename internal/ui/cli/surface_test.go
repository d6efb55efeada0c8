package cli

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"chela/internal/config"
	"chela/internal/testkit/apptest"
	"chela/internal/testkit/check"
	"chela/internal/testkit/fakemodel"
)

// listed runs a listing with --json, and gives the name of each row.
func listed(t *testing.T, env config.Env, args ...string) (names []string) {
	t.Helper()
	var rows []struct{ Name, Source string }
	if err := json.Unmarshal([]byte(exits(t, 0, env, append(args, "--json")...)), &rows); err != nil || rows == nil {
		t.Fatalf("%v gave no array: %v", args, err)
	}
	for _, row := range rows {
		if names = append(names, row.Name); row.Name == "" || row.Source == "" {
			t.Errorf("%v: %+v", args, row)
		}
	}
	return names
}

func TestListingsFollowPolicyAndFlags(t *testing.T) {
	env := apptest.New(t, apptest.Setup{Config: `agents: {defaults: {subagents: {maxSpawnDepth: 1}}},
		tools: {deny: ["write"], toolsBySender: {"channel:telegram:1": {alsoAllow: ["sessions_list"]}}}`}).Env
	for args, want := range map[string]string{
		"tools --simple-mode": "edit exec read",
		"tools --simple-mode --deny-tool READ --deny-prefix Ex": "edit",
		"tools --deny-tool *":                       "",
		"tool-pool --guest":                         "web_fetch",
		"tool-pool --guest=telegram:1":              "sessions_list web_fetch",
		"route /compact then read a file --limit 2": "compact read",
		"route 提醒我 --limit 1":                       "cron",
		"route write --simple-mode --deny-prefix e --deny-tool read --guest": "",
	} {
		check.Equal(t, strings.Join(listed(t, env, strings.Fields(args)...), " "), want, args)
	}
	if got := listed(t, env, "tools", "--subagent"); slices.Contains(got, "gateway") || slices.Contains(got, "sessions_spawn") || !slices.Contains(got, "read") {
		t.Errorf("a sub-agent has %v", got)
	}
	if steps := listed(t, env, "bootstrap-graph"); !slices.Contains(steps[:max(slices.Index(steps, "tools"), 0)], "trust gate") {
		t.Errorf("no trust gate comes before the tools: %v", steps)
	}
	check.Contains(t, exits(t, 0, env, "tool-pool", "--why", "--guest"), "- Tool count: 1\n", "## Removed", `tools.deny has "write"`, "`sessions_spawn` (built-in): the sender is a guest")
	check.Contains(t, exits(t, 0, env, "agent", "-m", "/tools why"), "Tools removed: 1\n", `tools.deny has "write"`)
	check.Contains(t, exits(t, exitUsage, env, "tools", "--guest", "telegram:1"), "--guest=telegram:1")
	check.Contains(t, exits(t, exitUsage, env, "route", "read", "--limit", "0"), "1 or more")
}

func TestCommandsAreListedBySource(t *testing.T) {
	rig := apptest.New(t, apptest.Setup{})
	dir := filepath.Join(rig.State, "plugins", "desk")
	rig.Must(os.MkdirAll(dir, 0o700))
	rig.Must(os.WriteFile(filepath.Join(dir, "chela-plugin.json"),
		[]byte(`{"name": "desk", "command": ["desk"], "commands": [{"name": "status", "description": "Show the desk"}]}`), 0o600))

	check.Contains(t, exits(t, 0, rig.Env, "command-graph"), "`/status` (built-in)", "## plugin (1)\n\n- `/desk__status` (plugin): Show the desk", "## skill (")
	for flag, gone := range map[string]string{"--no-plugin-commands": "desk__status", "--no-skill-commands": "tidy_memory"} {
		if !slices.Contains(listed(t, rig.Env, "command-graph"), gone) || slices.Contains(listed(t, rig.Env, "commands", flag), gone) {
			t.Errorf("%s does not take out %s", flag, gone)
		}
	}
}

func TestARunWithoutMCPStartsNoServer(t *testing.T) {
	env := apptest.New(t, apptest.Setup{Config: `mcp: {servers: {absent: {command: "no-such-program"}}}`}).Env
	for _, flag := range []string{"--no-mcp", "--simple-mode", "--deny-tool=read"} {
		report := exits(t, 0, env, "bootstrap", "hello", "--dry-run", "--json", flag)
		if tried := strings.Contains(report, "The MCP server absent"); tried != (flag == "--deny-tool=read") {
			t.Errorf("%s: the server was tried: %t", flag, tried)
		}
	}
}

func TestBootstrapReportsOneStoredTurn(t *testing.T) {
	rig := apptest.New(t, apptest.Setup{Config: `tools: {deny: ["write"], exec: {mode: "ask"}}`})
	rig.Write("a.txt", "hello")
	check.Contains(t, exits(t, 0, rig.Env, "bootstrap", "read a.txt", "--dry-run"), "- tool `read`: ", "- loop: not run", "## History\n\nNone.")
	if n := len(rig.Model.Requests()); n != 0 {
		t.Errorf("a dry run made %d requests", n)
	}

	rig.Model.Script(func(req fakemodel.Request) fakemodel.Reply {
		if len(req.Results()) > 0 {
			return fakemodel.Reply{Text: "It says hello."}
		}
		return fakemodel.Reply{Calls: []fakemodel.Call{
			{Name: "read", Args: `{"path":"a.txt"}`},
			{Name: "edit", Args: `{"path":"absent.txt","oldText":"a","newText":"b"}`},
			{Name: "write", Args: `{"path":"b.txt","content":""}`},
			{Name: "exec", Args: `{"command":"touch b.txt"}`},
			{Name: "read", Args: fmt.Sprintf(`{"path":%q}`, filepath.Join(rig.State, "chela.db"))},
			{Name: "web_fetch", Args: fmt.Sprintf(`{"url":%q}`, rig.Model.URL)},
		}}
	})
	ran, rest, _ := strings.Cut(exits(t, 0, rig.Env, "bootstrap", "read a.txt"), "## Permission denials")
	denials, rest, _ := strings.Cut(rest, "## Stream events")
	check.Contains(t, ran, "## Context", "## Set-up", "- trust gate: ", "## Routed matches", "- tool `read`: hello", "- tool `edit` failed")
	check.Contains(t, denials, "write is not allowed here", "needs the owner's approval", "- tool `read` failed", "private or special address", "`write` was not offered")
	check.Contains(t, rest, "- toolResult\n", "## Result", "- assistant: It says hello.")
	check.Contains(t, exits(t, 0, rig.Env, "sessions", "show"), "It says hello.")
}
