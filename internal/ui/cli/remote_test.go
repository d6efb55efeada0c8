package cli

import (
	"fmt"
	"strings"
	"testing"

	"chela/internal/testkit/apptest"
	"chela/internal/testkit/check"
)

func TestCommandsDoNotUseThisMachinesStateForARemoteGateway(t *testing.T) {
	far, near := apptest.New(t, apptest.Setup{Config: `agents: {defaults: {userTimezone: "Asia/Tokyo"}}`}), apptest.New(t, apptest.Setup{})
	for place, rig := range map[string]*apptest.Rig{"far": far, "near": near} {
		rig.Write("MEMORY.md", "The passport is "+place+" away.\n")
		rig.Write("skills/"+place+"/SKILL.md", "---\nname: "+place+"-skill\ndescription: It is "+place+".\n---\nDo it.\n")
	}
	g := startGateway(t, far, "--token", gatewayToken)
	near.Config(fmt.Sprintf(`gateway: {mode: "remote", remote: {url: %q, token: %q}}`, g.url, gatewayToken))
	run := func(status int, line string) string { return exits(t, status, near.Env, strings.Fields(line)...) }
	for line, want := range map[string]string{
		"memory search passport": "far away", "memory search passport --local": "near away",
		"memory status": far.Workspace, "memory reindex --json": `"passages": 1`, "memory status --local": near.Workspace,
		"skills": "far-skill", "skills info far-skill": "It is far.", "skills check far-skill": far.Workspace, "skills list --local": "near-skill",
		"models": far.Model.URL, "models list --json": far.Model.URL, "models status --local": near.Model.URL,
		"plugins list --local": "no plugins", "trust --list --local --json": "[",
		"cron add --at 2099-01-01T00:00Z --message hi --no-deliver": "at 2099-01-01 09:00 JST",
	} {
		check.Contains(t, run(0, line), want)
	}
	check.Contains(t, run(0, "cron list"), "JST  2099-01-01 09:00 JST")
	for _, line := range []string{"skills install .", "skills --workspace .", "memory status --workspace .", "plugins list", "plugins remove x", "trust"} {
		check.Contains(t, run(exitUsage, line), "--local")
	}
	check.Contains(t, run(exitUsage, "models --agent nobody"), "nobody")
	check.Contains(t, run(exitUsage, "models --agent nobody --local"), "nobody")
	g.stop()
	check.Contains(t, run(exitFailed, "models"), "cannot be reached")
	check.Contains(t, run(exitFailed, "memory status"), "cannot be reached")
	check.Contains(t, run(exitFailed, "skills"), "cannot be reached")
}
