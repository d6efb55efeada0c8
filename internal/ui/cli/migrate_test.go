package cli

import (
	"os"
	"path/filepath"
	"testing"

	"chela/internal/testkit/apptest"
)

func TestMigrateBesideARunningGateway(t *testing.T) {
	rig := apptest.New(t, apptest.Setup{})
	write := func(name, content string) {
		path := filepath.Join(rig.Env["HOME"], ".openclaw", name)
		rig.Must(os.MkdirAll(filepath.Dir(path), 0o700))
		rig.Must(os.WriteFile(path, []byte(content), 0o600))
	}
	wantIn(t, exits(t, exitUsage, rig.Env, "migrate", "openclaw"), "name OpenClaw's state folder")
	write("agents/main/sessions/sessions.json", `{"agent:main:trip": {"sessionId": "s"}}`)
	write("agents/main/sessions/s.jsonl", `{"type":"message","id":"a","message":{"role":"user","content":"we sail on Friday"}}`)
	startGateway(t, rig)

	wantIn(t, exits(t, 0, rig.Env, "migrate", "openclaw", ".openclaw", "--dry-run", "--json"), `"dryRun": true`, `"messages": 1`)
	wantIn(t, exits(t, 0, rig.Env, "migrate", "openclaw"), "1 new (1 message)", "chela's gateway is running")
	wantIn(t, exits(t, 0, rig.Env, "agent", "--session-id", "s", "-m", "when?"), "pong")
	wantIn(t, string(rig.Model.Requests()[0].Body), "we sail on Friday")

	write("cron/jobs.json", "{")
	exits(t, exitFailed, rig.Env, "migrate", "openclaw")
}
