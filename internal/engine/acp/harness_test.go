package acp_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"chela/internal/api"
	"chela/internal/core/approval"
	"chela/internal/core/event"
	"chela/internal/core/work"
	"chela/internal/testkit/apptest"
	"chela/internal/testkit/check"
)

func external(mode, runtime string) string {
	return fmt.Sprintf(`acp: {agents: {fake: {command: %q, args: ["as-agent", %q], env: {GORACE: "atexit_sleep_ms=0"}}}},
		agents: {defaults: {agentRuntime: {id: "fake", %s}}},`, os.Args[0], mode, runtime)
}

func newRig(t *testing.T, config string) *apptest.Rig {
	t.Parallel()
	return apptest.New(t, apptest.Setup{Config: config})
}

// answering says text as an owner who gives decision to every request.
func answering(rig *apptest.Rig, text string, decision approval.Decision) work.Outcome {
	in := apptest.Input(text)
	in.CanAsk = true
	o, err := rig.App.Turns.Run(rig.Context(), api.TurnRequest{Input: in, OnEvent: func(e event.Event) {
		if r, ok := e.Approval(); ok {
			rig.Must(rig.App.Waits.Approve(rig.Context(), r.ID, decision, in.From))
		}
	}})
	rig.Must(err)
	return o
}

func TestAnAgentsWorkBecomesEventsAndAValidTranscript(t *testing.T) {
	rig := newRig(t, external("plain", ""))
	o, events := rig.Turn(apptest.Input("work"))
	if o.Reply != strings.Repeat("x", 1500) || o.Harness != "acp:fake" {
		t.Fatalf("%+v", o)
	}
	seen := map[event.Kind]int{}
	for _, e := range events {
		seen[e.Kind]++
	}
	if seen[event.Thinking] != 1 || seen[event.Block] != 1 || seen[event.ToolStart] != 2 || seen[event.ToolResult] != 2 {
		t.Errorf("events: %v", seen)
	}
	log, _ := json.Marshal(rig.Entries(apptest.Main))
	check.Contains(t, string(log), "hmm", "looking", "acp_read", "seen", "never said how")
	check.Contains(t, rig.Say("recap").Reply, "user: work", "assistant: looking")

	rig.App.Reconfigure(rig.Config(""))
	if o := rig.Say("and you?"); o.Reply != "pong" || len(rig.Model.Violations()) > 0 {
		t.Errorf("the built-in loop could not go on: %+v %v", o, rig.Model.Violations())
	}
}

func TestASessionIsLoadedUntilTheConversationIsReset(t *testing.T) {
	rig := newRig(t, external("loads", ""))
	first := rig.Say("session").Reply
	rig.Restart()
	if again, recap := rig.Say("session").Reply, rig.Say("recap").Reply; again != first || recap != "recap" {
		t.Errorf("%q after %q, with the recap %q", again, first, recap)
	}
	rig.Say("/new")
	if fresh := rig.Say("session").Reply; fresh == first {
		t.Error("the session outlived /new")
	}
}

func TestAnAgentThatOnlyResumesKeepsItsSession(t *testing.T) {
	rig := newRig(t, external("resumes", ""))
	if first, again := rig.Say("session").Reply, rig.Say("session").Reply; again != first {
		t.Errorf("%q after %q", again, first)
	}
}

func TestAnAgentsReasonsForStoppingAreExplained(t *testing.T) {
	rig := newRig(t, external("plain", ""))
	o := rig.Say("stop max_turn_requests")
	check.Contains(t, string(o.Cause)+": "+o.Error, "limit: ", "tell it to go on")
	check.Contains(t, rig.Say("stop refusal").Error, "refused")
	rig.App.Reconfigure(rig.Config(external("locked", `fallback: "none"`)))
	check.Contains(t, rig.Say("hi").Error, "run it once in a terminal")
}

func TestAReplyThatIsCutSaysSo(t *testing.T) {
	o := newRig(t, external("plain", "")).Say("ramble")
	if check.Contains(t, strings.Join(o.Notices, "\n"), "4 MiB"); len(o.Reply) != 4<<20 {
		t.Errorf("the reply has %d bytes", len(o.Reply))
	}
}

func TestTheBuiltInLoopTakesOverOnlyBeforeTheMessageIsSent(t *testing.T) {
	rig := newRig(t, external("plain", ""))
	if o := rig.Say("die"); o.Status != work.Failed || len(rig.Model.Requests()) > 0 {
		t.Errorf("after the agent had it: %+v", o)
	}
	const broken = `acp: {agents: {x: {command: "false"}}}, agents: {defaults: {agentRuntime: {id: "%s", fallback: "%s"}}}`
	for _, id := range []string{"x", "codex"} {
		rig.App.Reconfigure(rig.Config(fmt.Sprintf(broken, id, "pi")))
		o := rig.Say("hi")
		check.Contains(t, o.Reply+" "+o.Harness+fmt.Sprint(o.Notices), "pong chela", id+" did not start")
	}
	rig.App.Reconfigure(rig.Config(fmt.Sprintf(broken, "x", "none")))
	check.Contains(t, rig.Say("hi").Error, "did not start")
}

func TestAnAgentsProgramMayBeInTheHomeFolder(t *testing.T) {
	rig := newRig(t, strings.Replace(external("plain", ""), fmt.Sprintf("%q", os.Args[0]), `"~/agent"`, 1))
	rig.Must(os.Symlink(os.Args[0], filepath.Join(rig.App.Config().Paths.Home, "agent")))
	if o := rig.Say("session"); o.Harness != "acp:fake" || o.Status != work.OK {
		t.Errorf("%+v", o)
	}
}

func TestGuestsGetAnExternalAgentOnlyIfTheConfigSaysSo(t *testing.T) {
	rig := newRig(t, "")
	for setting, harness := range map[string]string{"": "chela", "guests: true": "acp:fake"} {
		rig.App.Reconfigure(rig.Config(external("plain", setting)))
		in := apptest.Input("session")
		in.From.Owner = false
		if o, _ := rig.Turn(in); o.Harness != harness {
			t.Errorf("with %q: %+v", setting, o)
		}
	}
}

func TestAPluginsHarnessIsChosenByPriorityAndModel(t *testing.T) {
	dir := t.TempDir()
	rig := newRig(t, fmt.Sprintf(`plugins: {load: {paths: [%q]}}`, dir))
	for members, harness := range map[string]string{`"priority":1`: "acp:p", `"priority":0`: "chela", `"priority":1,"models":["other/*"]`: "chela"} {
		rig.Must(os.WriteFile(filepath.Join(dir, "chela-plugin.json"),
			fmt.Appendf(nil, `{"name":"p","harness":{"command":[%q,"as-agent","plain"],%s}}`, os.Args[0], members), 0o600))
		if o := rig.Say("session"); o.Harness != harness || o.Status != work.OK {
			t.Errorf("with %s: %+v", members, o)
		}
	}
}

func TestPermissionComesFromPolicyOrTheOwner(t *testing.T) {
	rig := newRig(t, external("plain", ""))
	got := []string{rig.Say("ask").Reply, answering(rig, "ask", approval.AllowOnce).Reply, answering(rig, "ask", approval.Deny).Reply}
	for _, policy := range []string{"", `tools: {deny: ["exec"]}`} {
		rig.App.Reconfigure(rig.Config(external("plain", `permissions: "allow"`) + policy))
		got = append(got, rig.Say("ask").Reply)
	}
	check.Contains(t, fmt.Sprint(got), "[no yes no yes no]")
}

func TestFileRequestsAreConfined(t *testing.T) {
	rig := newRig(t, external("plain", "")+`tools: {fs: {workspaceOnly: true}}`)
	inside, outside := filepath.Join(rig.Workspace, "f"), filepath.Join(rig.State, "f")
	if wrote, read := rig.Say("write "+inside).Reply, rig.Say("read "+inside).Reply; wrote != "<nil>" || read != "b\n<nil>" {
		t.Errorf("wrote %q, read %q", wrote, read)
	}
	check.Contains(t, rig.Say("read "+inside+"-new").Reply, "-32002")
	check.Contains(t, rig.Say("read "+outside).Reply, "-32603")
	check.Contains(t, rig.Say("write "+outside).Reply, "-32603")
	check.Contains(t, rig.Say("read "+filepath.Join(rig.State, "base.json")).Reply, "-32603")
	if _, err := os.Stat(outside); err == nil {
		t.Error("it wrote outside the workspace")
	}
}

func TestAnAgentGetsOnlyTextWhoseEncodingIsKnown(t *testing.T) {
	rig := newRig(t, external("plain", ""))
	rig.Write("marked", "\xff\xfea\x00\n\x00\xf6\x00")
	rig.Write("german", "a\nGr\xf6\xdfe\n")
	check.Contains(t, rig.Say("read "+filepath.Join(rig.Workspace, "marked")).Reply, "ö<nil>")
	check.Contains(t, rig.Say("read "+filepath.Join(rig.Workspace, "german")).Reply, "line 2: the text is not in UTF-8")
}

// waiting returns once the agent is at work on an input.
func waiting(rig *apptest.Rig) (id string) {
	events := rig.App.Events.Subscribe("")
	defer events.Close()
	for id = rig.Send(apptest.Input("wait")); ; {
		batch, err := events.Next(rig.Context())
		rig.Must(err)
		for _, e := range batch {
			if e.Kind == event.Text || e.Kind == event.End {
				return id
			}
		}
	}
}

func TestAStopReachesTheAgent(t *testing.T) {
	rig := newRig(t, external("plain", ""))
	id := waiting(rig)
	rig.Say("/stop")
	if o := rig.Wait(id); o.Status != work.Aborted {
		t.Errorf("%+v", o)
	}
	log, _ := json.Marshal(rig.Entries(apptest.Main))
	check.Contains(t, string(log), "waiting, cancelled")
}

func TestARunThatWasCutOffIsNotSentAgain(t *testing.T) {
	rig := newRig(t, external("loads", ""))
	id := waiting(rig)
	rig.Restart()
	if o := rig.Wait(id); o.Cause != work.CauseCrashed || len(rig.Model.Requests()) > 0 {
		t.Errorf("%+v", o)
	}
}

func TestTheSDKsExampleAgent(t *testing.T) {
	dir := os.Getenv("CHELA_TEST_ACP_EXAMPLES")
	if dir == "" {
		t.Skip("set CHELA_TEST_ACP_EXAMPLES to dist/examples of @agentclientprotocol/sdk")
	}
	rig := newRig(t, fmt.Sprintf(`acp: {agents: {x: {command: "node", args: [%q]}}}, agents: {defaults: {agentRuntime: "x"}}`, filepath.Join(dir, "agent.js")))
	check.Contains(t, answering(rig, "hello", approval.AllowOnce).Reply, "successfully updated")
	check.Contains(t, answering(rig, "again", approval.Deny).Reply, "skip the configuration")
}
