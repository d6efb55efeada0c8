package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	sdk "github.com/coder/acp-go-sdk"

	"chela/internal/testkit/apptest"
	"chela/internal/testkit/check"
	"chela/internal/testkit/fakemodel"
)

// editor is the client of a `chela acp`. It picks the first answer to every request.
type editor struct {
	sdk.Client
	conn    *sdk.ClientSideConnection
	updates chan string
}

func (e *editor) SessionUpdate(_ context.Context, n sdk.SessionNotification) error {
	data, err := json.Marshal(n.Update)
	e.updates <- string(data)
	return err
}

func (e *editor) RequestPermission(_ context.Context, r sdk.RequestPermissionRequest) (answer sdk.RequestPermissionResponse, _ error) {
	e.updates <- "asked"
	answer.Outcome.Selected = &sdk.RequestPermissionOutcomeSelected{Outcome: "selected", OptionId: r.Options[0].OptionId}
	return answer, nil
}

func (e *editor) drain() (all string) {
	for len(e.updates) > 0 {
		all += <-e.updates + "\n"
	}
	return all
}

func openEditor(t *testing.T, rig *apptest.Rig) *editor {
	stdin, toChela := io.Pipe()
	fromChela, stdout := io.Pipe()
	status := make(chan int)
	go func() {
		code := Main(context.Background(), &System{Env: rig.Env, Stdin: stdin, Stdout: stdout, Stderr: io.Discard}, []string{"acp"})
		_ = stdout.Close()
		status <- code
	}()
	t.Cleanup(func() {
		if _ = toChela.Close(); <-status != 0 {
			t.Error("chela acp failed")
		}
	})
	e := &editor{updates: make(chan string, 1000)}
	e.conn = sdk.NewClientSideConnection(e, toChela, fromChela)
	_, err := e.conn.Initialize(t.Context(), sdk.InitializeRequest{ProtocolVersion: 1})
	rig.Must(err)
	return e
}

func TestAnEditorIsServed(t *testing.T) {
	for _, through := range []string{"this process", "a gateway"} {
		t.Run(through, func(t *testing.T) {
			rig := apptest.New(t, apptest.Setup{Config: `tools: {exec: {ask: "always"}}`})
			if through == "a gateway" {
				startGateway(t, rig)
			}
			serveAnEditor(t, rig)
		})
	}
}

func serveAnEditor(t *testing.T, rig *apptest.Rig) {
	e, ctx, cwd := openEditor(t, rig), t.Context(), t.TempDir()
	if _, err := e.conn.NewSession(ctx, sdk.NewSessionRequest{Cwd: "relative"}); err == nil {
		t.Error("a relative cwd was taken")
	}
	session, err := e.conn.NewSession(ctx, sdk.NewSessionRequest{Cwd: cwd})
	rig.Must(err)
	check.Contains(t, <-e.updates, "available_commands_update", `"compact"`)
	prompt := func(want sdk.StopReason, blocks ...sdk.ContentBlock) string {
		if response, err := e.conn.Prompt(ctx, sdk.PromptRequest{SessionId: session.SessionId, Prompt: blocks}); err != nil || response.StopReason != want {
			t.Errorf("%+v, %v", response, err)
		}
		return e.drain()
	}

	const dot = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
	rig.Model.Play(fakemodel.Reply{Calls: []fakemodel.Call{{Name: "exec", Args: `{"command":"pwd"}`}}}, fakemodel.Reply{Text: "ok"}, fakemodel.Reply{Hang: true})
	file := sdk.ResourceBlock(sdk.EmbeddedResourceResource{TextResourceContents: &sdk.TextResourceContents{Uri: "file:///a.go", Text: "package a"}})
	updates := prompt(sdk.StopReasonEndTurn, sdk.TextBlock("where?"), file, sdk.ImageBlock(dot, "image/png"))
	check.Contains(t, updates, `"execute"`, "asked", "completed", cwd, "agent_message_chunk")
	if strings.Count(updates, `"tool_call"`) != 1 {
		t.Errorf("the call is not shown once: %s", updates)
	}
	check.Contains(t, string(rig.Model.Requests()[0].Body), "package a", dot)
	check.Contains(t, prompt(sdk.StopReasonEndTurn, sdk.TextBlock("/help")), "/compact")

	go func() {
		if rig.Model.AwaitRequests(ctx, 3) == nil {
			_ = e.conn.Cancel(ctx, sdk.CancelNotification{SessionId: session.SessionId})
		}
	}()
	prompt(sdk.StopReasonCancelled, sdk.TextBlock("hang"))
	rig.Must(rig.Model.AwaitDisconnects(ctx, 1))

	later := openEditor(t, rig)
	_, err = later.conn.LoadSession(ctx, sdk.LoadSessionRequest{SessionId: "gone", Cwd: cwd})
	check.Contains(t, fmt.Sprint(err), "-32002")
	_, err = later.conn.LoadSession(ctx, sdk.LoadSessionRequest{SessionId: session.SessionId, Cwd: cwd})
	rig.Must(err)
	check.Contains(t, later.drain(), "user_message_chunk", "where?", `"tool_call"`, `"ok"`, `"hang"`)
}

func TestAnEditorIsToldOfTheStepLimit(t *testing.T) {
	rig := apptest.New(t, apptest.Setup{Config: `agents: {defaults: {maxModelCalls: 1}}`})
	rig.Model.Play(fakemodel.Reply{Calls: []fakemodel.Call{{Name: "glob", Args: `{"pattern":"*"}`}}})
	e := openEditor(t, rig)
	session, err := e.conn.NewSession(t.Context(), sdk.NewSessionRequest{Cwd: t.TempDir()})
	rig.Must(err)
	response, err := e.conn.Prompt(t.Context(), sdk.PromptRequest{SessionId: session.SessionId, Prompt: []sdk.ContentBlock{sdk.TextBlock("go")}})
	rig.Must(err)
	check.Contains(t, string(response.StopReason)+e.drain(), "max_turn_requests", "maxModelCalls", `"search"`)
}

func TestTheSDKsExampleClient(t *testing.T) {
	examples := os.Getenv("CHELA_TEST_ACP_EXAMPLES")
	if examples == "" {
		t.Skip("set CHELA_TEST_ACP_EXAMPLES to dist/examples of @agentclientprotocol/sdk")
	}
	rig, bin := apptest.New(t, apptest.Setup{Config: `tools: {exec: {ask: "always"}}`}), t.TempDir()
	rig.Must(exec.Command("go", "build", "-o", bin, "chela/cmd/chela").Run())
	// The example starts its agent with npx.
	rig.Must(os.WriteFile(filepath.Join(bin, "npx"), fmt.Appendf(nil, "#!/bin/sh\nexec %s/chela acp\n", bin), 0o700))
	rig.Model.Play(fakemodel.Reply{Calls: []fakemodel.Call{{Name: "exec", Args: `{"command":"true"}`}}}, fakemodel.Reply{Text: "hi"})
	client := exec.Command("node", filepath.Join(examples, "client.js"))
	client.Dir, client.Stdin = rig.Workspace, strings.NewReader("1\n")
	client.Env = append(rig.Env.List(), "PATH="+bin+":"+rig.Env["PATH"])
	out, err := client.CombinedOutput()
	if check.Contains(t, string(out), "Permission requested", "updated: completed", "end_turn"); err != nil {
		t.Error(err)
	}
}
