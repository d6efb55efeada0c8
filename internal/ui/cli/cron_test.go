package cli

import (
	"strings"
	"testing"

	"chela/internal/testkit/apptest"
	"chela/internal/testkit/check"
)

func TestCronCommandsWithAndWithoutAGateway(t *testing.T) {
	rig := apptest.New(t, apptest.Setup{})
	run := func(status int, args string, want ...string) {
		t.Helper()
		check.Contains(t, exits(t, status, rig.Env, strings.Fields("cron "+args)...), want...)
	}
	run(0, "list", "No jobs")
	run(0, "add --name tea --every 90m --message brew --model fake/b", "every 1h30m", "brew", "fake/b")
	run(0, "list", "tea", "every 1h30m ")
	run(exitUsage, "add --every 1h --at 2m --message x", "cannot be given together")
	run(exitUsage, "add --every 1h --message x --model no/such", `"no`)
	run(exitUsage, "edit tea --model no/such", `"no`)
	run(exitUsage, "rm coffee", "no job has")
	inBackground(t, rig.Env, strings.Fields("cron add post --at 9d --message x --channel slak --to 1")...).await(t, "reach no chat")

	startGateway(t, rig, "--token", gatewayToken)
	run(0, "edit TEA --every 2h --no-deliver --json", `"everyMs": 7200000`, `"mode": "none"`, "fake/b")
	run(0, "runs tea", "No runs yet")
	run(0, "run tea --due", "not due")
	run(0, "disable tea", "disabled")
	run(0, "list --all --json", `"total": 2`)
	run(0, "rm tea", "Deleted")
	run(0, "add post --at 9d --message again")
	run(exitUsage, "rm post", "2 jobs have the name")
	run(0, "status", "2 jobs; the next")
	run(0, "status --json", `"jobs": 2`)
}
