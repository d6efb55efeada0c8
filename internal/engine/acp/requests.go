package acp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"chela/internal/base/texts"
	"chela/internal/core/approval"
	"chela/internal/core/llm"
	"chela/internal/core/tool"
	"chela/internal/host/child/rpc"
)

const maxFileBytes = 10 << 20

// The protocol's codes for errors.
const (
	codeAuthRequired  = -32000
	codeNotFound      = -32002
	codeInvalidParams = -32602
)

// handle is the rpc.Handler for what the agent sends.
func (t *turn) handle(ctx context.Context, method string, params json.RawMessage) (any, error) {
	if !t.live.Load() { // so an agent that fails to start has done nothing through chela
		return nil, errors.New("no turn is in progress")
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(t.ctx, cancel)()
	switch method {
	case sdk.ClientMethodSessionUpdate:
		var n sdk.SessionNotification
		err := json.Unmarshal(params, &n)
		if err == nil {
			t.update(n.Update)
		}
		return nil, err
	case sdk.ClientMethodSessionRequestPermission:
		return serve(ctx, params, t.permission)
	case sdk.ClientMethodFsReadTextFile:
		return serve(ctx, params, t.read)
	case sdk.ClientMethodFsWriteTextFile:
		return serve(ctx, params, t.write)
	}
	return nil, rpc.ErrNoMethod
}

func serve[Q, A any](ctx context.Context, params json.RawMessage, answer func(context.Context, Q) (A, error)) (any, error) {
	var request Q
	if err := json.Unmarshal(params, &request); err != nil {
		return nil, rpc.Error{Code: codeInvalidParams, Message: err.Error()}
	}
	return answer(ctx, request)
}

func (t *turn) hasTool(name string) bool { return slices.Contains(t.harnessEnv.Pool.Names(), name) }

// permission answers an agent's request for permission. It never chooses "always", because the agent would remember
// that outside the reach of chela's policy.
func (t *turn) permission(ctx context.Context, r sdk.RequestPermissionRequest) (response sdk.RequestPermissionResponse, _ error) {
	t.mu.Lock()
	c := *t.track(r.ToolCall)
	t.mu.Unlock()
	wanted := sdk.PermissionOptionKindRejectOnce
	if t.permits(ctx, c) {
		wanted = sdk.PermissionOptionKindAllowOnce
	}
	if i := slices.IndexFunc(r.Options, func(o sdk.PermissionOption) bool { return o.Kind == wanted }); i >= 0 && t.ctx.Err() == nil {
		response.Outcome.Selected = &sdk.RequestPermissionOutcomeSelected{Outcome: "selected", OptionId: r.Options[i].OptionId}
	} else {
		response.Outcome.Cancelled = &sdk.RequestPermissionOutcomeCancelled{Outcome: "cancelled"}
	}
	return response, nil
}

// permits refuses what the run's own tools could not do. A call of an unknown kind counts as a command.
func (t *turn) permits(ctx context.Context, c call) bool {
	toolName := "exec"
	switch c.kind {
	case sdk.ToolKindRead, sdk.ToolKindSearch:
		toolName = "read"
	case sdk.ToolKindEdit, sdk.ToolKindDelete, sdk.ToolKindMove:
		toolName = "write"
	case sdk.ToolKindFetch:
		toolName = "web_fetch"
	}
	security, ask := t.job.Agent.Tools.Exec.Rules()
	switch mode := t.job.Agent.AgentRuntime.Permissions; {
	case mode == "deny" || !t.hasTool(toolName) || toolName == "exec" && security == "deny":
		return false
	case mode == "allow" && (toolName != "exec" || security == "full" && ask != "always"):
		return true
	}
	return t.Ask(ctx, t.job, approval.Request{
		Kind: "harness", Summary: fmt.Sprintf("%s, outside the sandbox: %s", t.Label(), texts.Line(t.mask(c.title), 300)),
		Command: string(c.input), Cwd: t.harnessEnv.Workspace, Warning: approval.OutsideSandbox,
	})
}

// callTool makes a call through the pool, so that policy, hooks and the sandbox all apply.
func (t *turn) callTool(ctx context.Context, name string, arguments map[string]any) error {
	data, err := json.Marshal(arguments)
	if err != nil {
		return err
	}
	switch result := t.harnessEnv.Pool.Run(ctx, tool.Call{ID: "acp", Name: name, Arguments: data}); {
	case result.Wait != nil:
		return errors.New("this needs the owner's approval, which a file request cannot ask for")
	case result.IsError:
		return errors.New(llm.JoinText(result.Content))
	}
	return nil
}

func (t *turn) write(ctx context.Context, r sdk.WriteTextFileRequest) (sdk.WriteTextFileResponse, error) {
	return sdk.WriteTextFileResponse{}, t.callTool(ctx, "write", map[string]any{"path": r.Path, "content": r.Content})
}

// read first calls the read tool to check that the file may be read. It then reads the file itself, because the tool
// cuts and annotates the text for a model.
func (t *turn) read(ctx context.Context, r sdk.ReadTextFileRequest) (response sdk.ReadTextFileResponse, err error) {
	if err := t.callTool(ctx, "read", map[string]any{"path": r.Path, "limit": 1}); err != nil {
		// Agents read a file before they write it, and go on only if they are told that it is new.
		if t.isAbsent(r.Path) {
			err = rpc.Error{Code: codeNotFound, Message: "Resource not found: " + err.Error()}
		}
		return response, err
	}
	_, data, err := t.harnessEnv.Files.Read(r.Path, maxFileBytes)
	if err != nil {
		return response, err
	}
	text, err := texts.Decode(data)
	if err != nil {
		return response, fmt.Errorf("%s: %w", r.Path, err)
	}
	lines := strings.SplitAfter(t.mask(text), "\n")
	if r.Line != nil {
		lines = lines[min(max(*r.Line, 1)-1, int64(len(lines))):]
	}
	if r.Limit != nil {
		lines = lines[:min(max(*r.Limit, 0), int64(len(lines)))]
	}
	return sdk.ReadTextFileResponse{Content: strings.Join(lines, "")}, err
}

// isAbsent reports whether a file does not exist. It returns false for any path that the agent may not read, so that
// nothing is revealed.
func (t *turn) isAbsent(path string) bool {
	resolved, err := t.harnessEnv.Files.Resolve(path)
	if err != nil || !t.hasTool("read") {
		return false
	}
	_, err = os.Stat(resolved)
	return errors.Is(err, fs.ErrNotExist)
}
