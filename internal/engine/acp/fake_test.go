package acp_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"

	sdk "github.com/coder/acp-go-sdk"
)

func TestMain(m *testing.M) {
	if len(os.Args) == 3 && os.Args[1] == "as-agent" {
		agent := &fakeAgent{mode: os.Args[2], ready: make(chan struct{})}
		agent.conn = sdk.NewAgentSideConnection(agent, os.Stdout, os.Stdin)
		close(agent.ready)
		<-agent.conn.Done()
		return
	}
	os.Exit(m.Run())
}

// fakeAgent does what the last block of a prompt says.
type fakeAgent struct {
	sdk.Agent
	conn  *sdk.AgentSideConnection
	ready chan struct{}
	mode  string // plain, loads, resumes or locked
}

func (a *fakeAgent) Initialize(context.Context, sdk.InitializeRequest) (sdk.InitializeResponse, error) {
	<-a.ready
	can := sdk.AgentCapabilities{LoadSession: a.mode == "loads"}
	if a.mode == "resumes" {
		can.SessionCapabilities.Resume = &sdk.SessionResumeCapabilities{}
	}
	return sdk.InitializeResponse{ProtocolVersion: 1, AgentCapabilities: can}, nil
}

func (a *fakeAgent) ResumeSession(context.Context, sdk.ResumeSessionRequest) (sdk.ResumeSessionResponse, error) {
	return sdk.ResumeSessionResponse{}, nil
}

func (a *fakeAgent) Cancel(context.Context, sdk.CancelNotification) error { return nil }

func (a *fakeAgent) NewSession(context.Context, sdk.NewSessionRequest) (sdk.NewSessionResponse, error) {
	if a.mode == "locked" {
		return sdk.NewSessionResponse{}, sdk.NewAuthRequired(nil)
	}
	return sdk.NewSessionResponse{SessionId: sdk.SessionId(fmt.Sprint("s", os.Getpid()))}, nil
}

func (a *fakeAgent) LoadSession(ctx context.Context, r sdk.LoadSessionRequest) (sdk.LoadSessionResponse, error) {
	return sdk.LoadSessionResponse{}, a.conn.SessionUpdate(ctx, sdk.SessionNotification{SessionId: r.SessionId, Update: sdk.UpdateAgentMessageText("replayed")})
}

func (a *fakeAgent) Prompt(ctx context.Context, r sdk.PromptRequest) (sdk.PromptResponse, error) {
	send := func(u sdk.SessionUpdate) {
		_ = a.conn.SessionUpdate(context.Background(), sdk.SessionNotification{SessionId: r.SessionId, Update: u})
	}
	say := func(values ...any) { send(sdk.UpdateAgentMessageText(fmt.Sprint(values...))) }
	switch verb, rest, _ := strings.Cut(r.Prompt[len(r.Prompt)-1].Text.Text, " "); verb {
	case "session":
		say(r.SessionId)
	case "recap":
		say(r.Prompt[0].Text.Text)
	case "work":
		send(sdk.UpdateAgentThoughtText("hmm"))
		say("looking")
		send(sdk.StartToolCall("1", "Look", sdk.WithStartKind(sdk.ToolKindRead)))
		send(sdk.StartToolCall("2", "Never ends"))
		send(sdk.UpdateToolCall("1", sdk.WithUpdateStatus(sdk.ToolCallStatusCompleted), sdk.WithUpdateContent([]sdk.ToolCallContent{sdk.ToolContent(sdk.TextBlock("seen"))})))
		for range 1500 {
			say("x")
		}
	case "ramble":
		say(strings.Repeat("x", 4<<20))
		say("more")
	case "ask":
		answer, _ := a.conn.RequestPermission(ctx, sdk.RequestPermissionRequest{
			SessionId: r.SessionId, ToolCall: sdk.ToolCallUpdate{ToolCallId: "1", Title: sdk.PatchSet("Run it"), Kind: sdk.PatchSet(sdk.ToolKindExecute)},
			Options: []sdk.PermissionOption{
				{OptionId: "always", Name: "A", Kind: sdk.PermissionOptionKindAllowAlways},
				{OptionId: "yes", Name: "Y", Kind: sdk.PermissionOptionKindAllowOnce},
				{OptionId: "no", Name: "N", Kind: sdk.PermissionOptionKindRejectOnce},
			},
		})
		if answer.Outcome.Selected != nil {
			say(answer.Outcome.Selected.OptionId)
		}
	case "read":
		file, err := a.conn.ReadTextFile(ctx, sdk.ReadTextFileRequest{SessionId: r.SessionId, Path: rest, Line: new(int64(2)), Limit: new(int64(1))})
		say(file.Content, err)
	case "write":
		_, err := a.conn.WriteTextFile(ctx, sdk.WriteTextFileRequest{SessionId: r.SessionId, Path: rest, Content: "a\nb\nc\n"})
		say(err)
	case "stop":
		return sdk.PromptResponse{StopReason: sdk.StopReason(rest)}, nil
	case "die":
		os.Exit(1)
	case "wait":
		say("waiting")
		<-ctx.Done()
		say(", cancelled")
		return sdk.PromptResponse{StopReason: sdk.StopReasonCancelled}, nil
	}
	return sdk.PromptResponse{StopReason: sdk.StopReasonEndTurn}, nil
}
