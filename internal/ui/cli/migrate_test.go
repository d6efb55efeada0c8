package cli

import (
	"path/filepath"
	"testing"

	"chela/internal/testkit/apptest"
	"chela/internal/testkit/check"
)

func TestMigrateBesideARunningGateway(t *testing.T) {
	rig := apptest.New(t, apptest.Setup{})
	write := func(name, content string) {
		path := filepath.Join(rig.Env["HOME"], ".openclaw", name)
		check.WriteFile(rig, path, content)
	}
	check.Contains(t, exits(t, exitUsage, rig.Env, "migrate", "openclaw"), "name OpenClaw's state folder")
	write("agents/main/sessions/sessions.json", `{"agent:main:trip": {"sessionId": "s"}}`)
	write("agents/main/sessions/s.jsonl", `{"type":"message","id":"a","message":{"role":"user","content":"we sail on Friday"}}`)
	startGateway(t, rig)

	check.Contains(t, exits(t, 0, rig.Env, "migrate", "openclaw", ".openclaw", "--dry-run", "--json"), `"dryRun": true`, `"messages": 1`)
	check.Contains(t, exits(t, 0, rig.Env, "migrate", "openclaw"), "1 new (1 message)", "chela's gateway is running")
	check.Contains(t, exits(t, 0, rig.Env, "agent", "--session-id", "s", "-m", "when?"), "pong")
	check.Contains(t, string(rig.Model.Requests()[0].Body), "we sail on Friday")

	write("cron/jobs.json", "{")
	exits(t, exitFailed, rig.Env, "migrate", "openclaw")
}
