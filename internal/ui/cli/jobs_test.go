//go:build unix

package cli

import (
	"strings"
	"testing"

	"chela/internal/testkit/apptest"
	"chela/internal/testkit/check"
	"chela/internal/testkit/fakemodel"
)

func TestAOneShotWaitsForASlowCommandAndNamesTheServerThatItEnds(t *testing.T) {
	rig := apptest.New(t, apptest.Setup{Config: `tools: {exec: {backgroundMs: 1}}`})
	rig.Model.Script(func(req fakemodel.Request) fakemodel.Reply {
		switch {
		case len(req.Results()) == 0:
			return fakemodel.Reply{Calls: []fakemodel.Call{
				{Name: "exec", Args: `{"command": "sleep 600 # server", "background": true}`},
				{Name: "exec", Args: `{"command": "until [ -e go ]; do sleep 0.02; done; echo built-$((6*7))"}`},
			}}
		case strings.Contains(req.Fresh(), "built-42"):
			return fakemodel.Reply{Text: "The build is done."}
		}
		rig.Write("go", "")
		return fakemodel.Reply{Text: "I will tell you."}
	})
	var stdout, stderr check.Buffer
	sys := &System{Env: rig.Env, Dir: t.TempDir(), Stdin: strings.NewReader(""), Stdout: &stdout, Stderr: &stderr}
	check.Equal(t, Main(t.Context(), sys, []string{"agent", "-m", "build"}), 0, stderr.String())
	check.Equal(t, stdout.String(), "I will tell you.\n\nThe build is done.\n")
	check.Equal(t, strings.Count(stderr.String(), "[was ended when chela exited] sleep 600 # server"), 1, stderr.String())
	check.Contains(t, rig.Model.LastRequest().Results()[0], "chela exits after your reply")

	check.Contains(t, exits(t, 0, rig.Env, "jobs"), "exit code 0", "was ended when chela exited")
	check.Contains(t, exits(t, 0, rig.Env, "jobs", "stop", "all", "--json"), `"jobs": []`)
	check.Contains(t, exits(t, exitFailed, rig.Env, "jobs", "show", "nope"), "there is no background command")
}
