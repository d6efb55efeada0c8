package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"testing"

	"chela/internal/config"
	"chela/internal/testkit/apptest"
	"chela/internal/testkit/check"
)

func completions(t *testing.T, env config.Env, line string) string {
	t.Helper()
	return exits(t, 0, env, append([]string{"__complete"}, strings.Split(line, " ")...)...)
}

func TestCompletionOffersWhatExists(t *testing.T) {
	rig := apptest.New(t, apptest.Setup{})
	exits(t, 0, rig.Env, "agent", "--session-id", "taxes", "-m", "About\tmy\ntaxes")
	exits(t, 0, rig.Env, "cron", "add", "digest", "--every", "2h", "--message", "x")
	exits(t, 0, rig.Env, "cron", "add", "two $(words)", "--every", "2h", "--message", "x")
	for line, want := range map[string]string{
		"sessions show ":                  "agent:main:explicit:taxes\tAbout my",
		"agent --session-id t":            "taxes\t",
		"--model fake/":                   "fake/a\nfake/b\nfake/c\n:",
		"sessions list --agent ":          "main\n:",
		"cron add --thinking m":           "minimal\nmedium\n",
		"cron rm d":                       "digest\n",
		"cron show ":                      "\ttwo $(words)\n",
		"config get gate":                 "gateway.\tThe gateway's address and who may connect.\n:38\n",
		"config set gateway.po":           "gateway.port\t",
		"config get models.providers.x.b": "models.providers.x.baseUrl",
		"config set gateway.bind l":       "loopback\n",
		"config set cron.enabled ":        "true\nfalse\n",
		"restore ":                        ":0\n",
	} {
		check.Contains(t, completions(t, rig.Env, line), want)
	}
	for _, line := range []string{"sessions --agent other show ", "config get no.such.", "cron rm digest ", ""} {
		if got := completions(t, rig.Env, line); strings.Contains(got, "taxes") || strings.Contains(got, "digest") {
			t.Errorf("%q offers %q", line, got)
		}
	}
}

func TestCompletionLeavesNoTrace(t *testing.T) {
	home, path := t.TempDir(), filepath.Join(t.TempDir(), "chela.json")
	text := fmt.Sprintf(`{secrets: {providers: {vault: {source: "exec", command: "/bin/sh", args: ["-c", ": > '%s/ran'"]}}},
		models: {providers: {anthropic: {apiKey: {source: "exec", provider: "vault", id: "key"}}}}}`, filepath.ToSlash(home))
	check.WriteFile(t, path, text)
	env := config.Env{"HOME": home, "CHELA_CONFIG_PATH": path}
	check.Contains(t, completions(t, env, "--model "), "anthropic/claude-")
	completions(t, env, "sessions show ")
	completions(t, env, "cron rm ")
	if made, _ := os.ReadDir(home); len(made) > 0 {
		t.Errorf("it made %v", made)
	}
}

func TestTheVersionNamesItsCommit(t *testing.T) {
	r := versionReport{Version: "1.2.3", Go: "go1", Platform: "a/b"}
	check.Contains(t, r.String(), "chela 1.2.3 (go1, a/b)")
	r.addSource([]debug.BuildSetting{{Key: "vcs.revision", Value: "0123456789abcdef"}, {Key: "vcs.time", Value: "2026-01-02T03:04:05Z"}, {Key: "vcs.modified", Value: "true"}})
	check.Contains(t, r.String(), "chela 1.2.3 (commit 0123456 of 2026-01-02 with changes, go1, a/b)")
}
