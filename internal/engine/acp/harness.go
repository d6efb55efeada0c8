// Package acp is the harness that hands a run to an external agent over the Agent Client Protocol.
//
// It uses the SDK's types but not its connection, because the SDK closes the connection when an agent streams faster
// than the transcript is written.
package acp

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"chela/internal/config"
	"chela/internal/core/approval"
	"chela/internal/core/llm"
	"chela/internal/core/transcript"
	"chela/internal/core/work"
	"chela/internal/engine/attempt"
	"chela/internal/host/child"
	"chela/internal/host/child/rpc"
)

const (
	startTimeout = time.Minute
	cancelGrace  = 3 * time.Second
)

// Agent is an external agent's program.
type Agent struct {
	config.ACPAgent
	Name     string
	Priority int // if positive, it takes runs without being named
}

// Host is what external agents need of chela.
type Host struct {
	Builtin *attempt.Builtin
	Version string
	// Ask puts a request to the owner of a job, and reports whether they said yes.
	Ask func(ctx context.Context, job attempt.Job, r approval.Request) bool
}

// Harnesses returns the external harnesses that may take an agent's runs: the one that its runtime names or, for
// "auto", the offered agents that have a priority.
func (h Host) Harnesses(cfg *config.Config, runtime config.AgentRuntime, offered func() []Agent) (harnesses []attempt.Harness) {
	id := strings.ToLower(strings.TrimSpace(runtime.ID))
	switch id {
	case "chela", "pi", "openclaw":
		return nil
	case "", "auto":
		for _, agent := range offered() {
			if agent.Priority > 0 {
				harnesses = append(harnesses, harness{h, agent})
			}
		}
		return harnesses
	}
	named := Agent{Name: id, ACPAgent: cfg.ACP.Agents[id]}
	if named.Command == "" {
		for _, agent := range offered() {
			if agent.Name == id {
				named = agent
			}
		}
	}
	named.Priority = math.MaxInt
	return []attempt.Harness{harness{h, named}}
}

type harness struct {
	Host
	agent Agent
}

func (h harness) ID() string    { return "acp:" + h.agent.Name }
func (h harness) Label() string { return "the external agent " + h.agent.Name }

// Supports declines the runs that only the built-in loop can handle, and those that the built-in loop has already
// begun.
func (h harness) Supports(job attempt.Job) (int, bool) {
	in := job.Run.Input
	begun := len(job.Run.ModelCalls()) > 0
	return h.agent.Priority, (in.From.Owner || job.Agent.AgentRuntime.Guests) && !in.Compact && !in.Direct() && len(in.Options.ClientTools) == 0 && !begun
}

// RunAttempt starts the agent's program for this one run.
func (h harness) RunAttempt(ctx context.Context, job attempt.Job) (result attempt.Result, err error) {
	entries, err := job.Run.LiveEntries(ctx)
	if err != nil {
		return result, err
	}
	entries = transcript.Mask(entries, h.Builtin.Secrets)
	if slices.ContainsFunc(entries, func(e transcript.Entry) bool { return e.RunID == job.Run.ID && handoverOf(e) != nil }) {
		return result, &work.Error{Cause: work.CauseCrashed, Err: fmt.Errorf(
			"chela was cut off while %s worked on this message, so it may have done all, part or none of it; check, and send it again if need be", h.Label())}
	}
	if h.agent.Command == "" {
		return result, attempt.NotStarted{Err: fmt.Errorf("agentRuntime.id names it, but it has no acp.agents.%s.command and no plugin provides it", h.agent.Name)}
	}
	harnessEnv, err := h.Builtin.PrepareEnv(ctx, job)
	if err != nil {
		return result, err
	}
	began := time.Now()
	result.Stages = harnessEnv.Stages
	defer func() { result.Stages = append(result.Stages, work.Stage{Name: h.ID(), Took: time.Since(began)}) }()

	t := &turn{harness: h, job: job, harnessEnv: harnessEnv, ctx: ctx, calls: map[sdk.ToolCallId]*call{}}
	env := child.BasicEnv(job.Config.CommandEnv(h.Builtin.Secrets), h.agent.Env)
	peer, err := rpc.Start(child.Spec{Command: h.agent.Command, Args: h.agent.Args, Env: env, Dir: harnessEnv.Workspace, Home: job.Config.Paths.Home}, t.handle)
	if err != nil {
		return result, attempt.NotStarted{Err: err}
	}
	defer peer.Close()
	request, err := t.open(ctx, peer, entries)
	if err != nil {
		return result, attempt.NotStarted{Err: withSignInHint(err)}
	}
	if _, err := job.Run.Append(ctx, handover{Harness: h.ID(), Session: request.SessionId, Cwd: harnessEnv.Workspace}.entry()); err != nil {
		return result, err
	}
	endRecording := harnessEnv.RecordChanges(ctx)
	stop, err := t.prompt(ctx, peer, request)
	peer.Close()
	endRecording()
	result.Reply, err = t.finish(stop, err)
	return result, err
}

// open initializes the agent, reopens or creates its session, and returns the prompt to send to that session.
func (t *turn) open(ctx context.Context, peer *rpc.Peer, entries []transcript.Entry) (request sdk.PromptRequest, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, startTimeout, errors.New("it opened no session within a minute; does this command speak ACP?"))
	defer cancel()
	var initialized sdk.InitializeResponse
	err = peer.Call(ctx, sdk.AgentMethodInitialize, sdk.InitializeRequest{
		ProtocolVersion: sdk.ProtocolVersionNumber, ClientInfo: &sdk.Implementation{Name: "chela", Version: t.Version},
		ClientCapabilities: sdk.ClientCapabilities{Fs: sdk.FileSystemCapabilities{ReadTextFile: t.hasTool("read"), WriteTextFile: t.hasTool("write")}},
	}, &initialized)
	if err != nil {
		return request, err
	}
	if initialized.ProtocolVersion != sdk.ProtocolVersionNumber {
		return request, fmt.Errorf("it speaks version %d of ACP, and chela version %d", initialized.ProtocolVersion, sdk.ProtocolVersionNumber)
	}
	cwd, images := t.harnessEnv.Workspace, initialized.AgentCapabilities.PromptCapabilities.Image
	// An agent that has lost the session gets a new one, and a recap.
	if last, unseen := lastHandover(entries, t.ID(), cwd); last != "" && reopen(ctx, peer, initialized.AgentCapabilities, last, cwd) {
		return sdk.PromptRequest{SessionId: last, Prompt: compose(unseen, t.job.Run, images)}, nil
	}
	var session sdk.NewSessionResponse
	err = peer.Call(ctx, sdk.AgentMethodSessionNew, sdk.NewSessionRequest{Cwd: cwd, McpServers: []sdk.McpServer{}}, &session)
	return sdk.PromptRequest{SessionId: session.SessionId, Prompt: compose(entries, t.job.Run, images)}, err
}

// reopen has the agent go on with a session of its own. Resuming is cheaper than loading, which replays it.
func reopen(ctx context.Context, peer *rpc.Peer, capabilities sdk.AgentCapabilities, id sdk.SessionId, cwd string) bool {
	if capabilities.SessionCapabilities.Resume != nil && peer.Call(ctx, sdk.AgentMethodSessionResume, sdk.ResumeSessionRequest{SessionId: id, Cwd: cwd}, nil) == nil {
		return true
	}
	return capabilities.LoadSession && peer.Call(ctx, sdk.AgentMethodSessionLoad, sdk.LoadSessionRequest{SessionId: id, Cwd: cwd, McpServers: []sdk.McpServer{}}, nil) == nil
}

// withSignInHint adds advice to an agent's error that asks for a sign-in, which chela cannot do for it.
func withSignInHint(err error) error {
	if refusal, ok := errors.AsType[rpc.Error](err); ok && refusal.Code == codeAuthRequired {
		return fmt.Errorf("%w; if it needs a sign-in, run it once in a terminal, or put its key in its env", err)
	}
	return err
}

// prompt runs the turn. When ctx ends, the agent gets a short time to stop cleanly.
func (t *turn) prompt(ctx context.Context, peer *rpc.Peer, request sdk.PromptRequest) (llm.StopReason, error) {
	if ctx.Err() != nil {
		return llm.StopAborted, context.Cause(ctx)
	}
	t.live.Store(true)
	callCtx, cancelCall := context.WithCancel(context.WithoutCancel(ctx))
	defer cancelCall()
	defer context.AfterFunc(ctx, func() {
		peer.Notify(sdk.AgentMethodSessionCancel, sdk.CancelNotification{SessionId: request.SessionId})
		time.AfterFunc(cancelGrace, cancelCall)
	})()
	var response sdk.PromptResponse
	err := peer.Call(callCtx, sdk.AgentMethodSessionPrompt, request, &response)
	switch stop := response.StopReason; {
	case ctx.Err() != nil:
		return llm.StopAborted, context.Cause(ctx)
	case err == nil && stop == sdk.StopReasonEndTurn:
		return llm.StopEnd, nil
	case err == nil && stop == sdk.StopReasonMaxTokens:
		return llm.StopLength, nil
	case err == nil && stop == sdk.StopReasonMaxTurnRequests:
		return llm.StopError, &work.Error{Cause: work.CauseLimit, Err: fmt.Errorf("%s reached its limit of steps for one message; tell it to go on", t.Label())}
	case err == nil && stop == sdk.StopReasonRefusal:
		return llm.StopError, &work.Error{Cause: work.CauseModel, Err: fmt.Errorf("%s refused to go on with this message; put it another way", t.Label())}
	case err == nil:
		err = fmt.Errorf("it stopped with the reason %q", stop)
	}
	return llm.StopError, &work.Error{Cause: work.CauseModel, Err: fmt.Errorf("%s failed, and may have done part of the work: %w", t.Label(), withSignInHint(err))}
}
