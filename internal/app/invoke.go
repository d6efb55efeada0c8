package app

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/google/uuid"
	"github.com/tidwall/gjson"

	"chela/internal/core/llm"
	"chela/internal/core/tool"
	"chela/internal/core/work"
	"chela/internal/store"
	"chela/internal/tools/toolcatalog"
	"chela/internal/tools/toolpool"
)

// Invoke makes one tool call for the owner, with no model, as if in the named session. The call is an ordinary run,
// but in a temporary session that is deleted afterwards. If the pool lacks the tool or gateway.tools denies it, Invoke
// returns store.ErrNotFound.
func (s *Turns) Invoke(ctx context.Context, sessionKey, channel string, call tool.Call, action string) (tool.Result, error) {
	key, agent, err := s.sessionKey("", sessionKey)
	if err != nil {
		return tool.Result{}, err
	}
	rules := s.Config().Gateway.Tools
	barred := append(highRiskTools(rules.Allow), rules.Deny...)
	session, err := s.store.Session(ctx, key)
	if store.IgnoreNotFound(err) != nil {
		return tool.Result{}, err
	}
	in := work.Input{
		ID: uuid.NewString(), Message: llm.UserText("POST /tools/invoke"), From: work.LocalOwner(channel), Call: &call,
		Options: work.Options{ActsFor: key, Public: work.Shared(key), Model: session.Settings.Model, Tools: work.ToolFilter{Deny: barred}},
	}
	in.SessionKey = work.SessionKey(agent.ID, "invoke:"+in.ID)

	preview, err := s.reports.Preview(ctx, in)
	if err != nil {
		return tool.Result{}, err
	}
	// The name must match exactly, since dispatch would treat "bash" or "shell" as exec.
	if !slices.Contains(preview.Pool.Names(), call.Name) {
		return tool.Result{}, notFound("Tool not available: %s (see `chela tool-pool --why`, and gateway.tools)", call.Name)
	}
	call.Arguments = withAction(call, action, preview.Pool.Specs())
	if _, err := s.Send(ctx, in); err != nil {
		return tool.Result{}, err
	}
	// Deleting the session also stops the call if the caller has left. If the deletion fails, the session does no harm.
	defer func() { _, _ = s.runner.Change(context.WithoutCancel(ctx), in.SessionKey, s.store.DeleteTemporary) }()
	outcome, err := s.Wait(ctx, in.ID)
	if err != nil {
		return tool.Result{}, err
	}
	return s.resultOf(ctx, outcome)
}

// highRiskTools names the high-risk built-in tools, except those that an entry of allow matches.
func highRiskTools(allow []string) (names []string) {
	nodes := tool.Tool{ToolSpec: llm.ToolSpec{Name: "nodes"}} // OpenClaw bars this name too, and a plugin may use it
	for _, t := range append(toolcatalog.All(), nodes) {
		if t.Risk == tool.HighRisk && !toolpool.Matches(allow, t) {
			names = append(names, t.Name)
		}
	}
	return names
}

// withAction adds action to a call's arguments, if the tool takes one and the call has none.
func withAction(call tool.Call, action string, specs []llm.ToolSpec) json.RawMessage {
	takes := func(s llm.ToolSpec) bool {
		return s.Name == call.Name && gjson.GetBytes(s.Schema, "properties.action").Exists()
	}
	var args map[string]json.RawMessage
	if action == "" || !slices.ContainsFunc(specs, takes) || json.Unmarshal(call.Arguments, &args) != nil || args == nil || args["action"] != nil {
		return call.Arguments
	}
	args["action"], _ = json.Marshal(action) // A string always encodes.
	merged, _ := json.Marshal(args)          // The arguments were decoded from JSON, so they encode.
	return merged
}

func (s *Turns) resultOf(ctx context.Context, outcome work.Outcome) (tool.Result, error) {
	session, err := s.store.Session(ctx, outcome.SessionKey)
	if errors.Is(err, store.ErrNotFound) {
		return tool.Result{}, errors.New(outcome.Error)
	} else if err != nil {
		return tool.Result{}, err
	}
	entries, err := s.store.LiveEntries(ctx, session)
	for _, e := range entries {
		if e.Is(llm.ToolResult) {
			return tool.Result{Content: e.Message.Content, IsError: e.Message.IsError, Details: e.Message.Details}, nil
		}
	}
	return tool.Result{}, errors.Join(err, errors.New(outcome.Error))
}
