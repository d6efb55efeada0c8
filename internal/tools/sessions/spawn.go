package sessions

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"chela/internal/base/texts"
	"chela/internal/core/llm"
	"chela/internal/core/tool"
	"chela/internal/core/work"
	"chela/internal/store"
	"chela/internal/tools/toolkit"
)

var spawnTool = toolkit.Declare("sessions_spawn", readText("spawn"), spawnSchema, tool.Traits{
	Group: tool.GroupSessions, Profiles: tool.Coding, Risk: tool.HighRisk, Idempotent: true, MainArgument: "task", Icon: "bot",
	Keywords: "delegate subagent sub agent parallel helper worker hand off 子代理 子任务 子智能体 委派 派一个 并行 分派",
})

const spawnSchema = `{"type":"object","properties":{"task":{"type":"string"},"label":{"type":"string"},"agentId":{"type":"string"},` +
	`"model":{"type":"string"},"thinking":{"type":"string"},"runTimeoutSeconds":{"type":"integer"}},"required":["task"]}`

type spawnArgs struct {
	Task, Label, AgentID, Model, Thinking string
	RunTimeoutSeconds                     int
}

func (t *tools) spawn(ctx context.Context, args spawnArgs, call tool.Call) (tool.Result, error) {
	caps := t.run.Agent.Subagents
	ancestors, err := t.Store.Ancestors(ctx, t.self)
	if err != nil {
		return tool.Result{}, err
	}
	var without []string
	if len(ancestors)+1 >= caps.MaxSpawnDepth {
		without = []string{spawnTool.Name}
	}
	task, err := t.childInput(ctx, call, without...)
	if err == nil {
		err = t.configureChild(ctx, &task, args)
	}
	if err != nil {
		return tool.Result{}, err
	}
	label, name := texts.Line(args.Label, 80), task.SessionKey
	if label != "" {
		name = fmt.Sprintf("%q (%s)", label, name)
	}
	err = t.Spawn(ctx, store.SpawnRequest{
		RunID: t.run.RunID, Task: task, Label: label, Report: t.reportInput(name), MaxDepth: caps.MaxSpawnDepth, MaxChildren: caps.MaxChildrenPerAgent,
	})
	if err != nil {
		return tool.Result{}, err
	}
	return jsonResult(object{"status": "accepted", "childSessionKey": task.SessionKey, "runId": task.ID})
}

// configureChild chooses the sub-agent's agent and settings. The call's arguments come first, then the config, then
// the parent's settings.
func (t *tools) configureChild(ctx context.Context, task *work.Input, args spawnArgs) error {
	parent, settings := t.run.Agent, t.run.Config.SubagentSettings(t.run.Agent.ID)
	agent := cmp.Or(strings.ToLower(strings.TrimSpace(args.AgentID)), parent.ID)
	if agent != parent.ID && !matchesAny(settings.AllowAgents, agent) {
		return fmt.Errorf("the agent %q is not in subagents.allowAgents; leave agentId out", args.AgentID)
	}
	if args.Model != "" && !t.run.Input.From.Owner {
		return errors.New("only the owner may choose a sub-agent's model; leave model out")
	}
	if _, err := t.run.Config.Agent(agent); err != nil {
		return err
	}
	task.SessionKey, task.Message = work.SubagentKey(agent, task.ID), llm.UserText(args.Task)
	task.Message.Untrusted = t.run.Guard.Untrusted(ctx)

	// The call may shorten the time that the user has allowed, but not lengthen it.
	task.TimeoutSeconds = parent.Subagents.RunTimeoutSeconds
	if limit := cmp.Or(task.TimeoutSeconds, parent.TimeoutSeconds); args.RunTimeoutSeconds > 0 && (limit == 0 || args.RunTimeoutSeconds < limit) {
		task.TimeoutSeconds = args.RunTimeoutSeconds
	}
	o := &task.Options
	o.PromptMode, o.System = work.MinimalPrompt, readText("child")
	o.Model, o.Thinking = cmp.Or(args.Model, settings.Model.Primary), llm.ThinkingLevel(cmp.Or(args.Thinking, settings.Thinking))
	if agent != parent.ID {
		return nil
	}
	session, err := t.Store.Session(ctx, t.self)
	if errors.Is(err, store.ErrNotFound) {
		err = nil
	}
	own := t.run.Input.Options
	o.Workspace, o.Model = own.Workspace, cmp.Or(o.Model, own.Model, session.Settings.Model)
	o.Thinking = cmp.Or(o.Thinking, own.Thinking, session.Settings.Thinking)
	return err
}

// reportInput returns the input that will bring a sub-agent's result to this session. It is a copy of this run's
// input, so that the reply has the same rights and goes to the chat that asked.
func (t *tools) reportInput(child string) work.Input {
	in := t.run.Input
	in.SessionKey, in.Mode, in.Call, in.GatherMs, in.Headline = t.self, work.Followup, nil, 0, ""
	in.Options.ClientTools, in.Options.ActsFor = nil, "" // no client will be there
	in.Message = llm.Message{Role: llm.User, Preamble: fmt.Sprintf(readText("report"), child), Synthetic: true}
	return in
}
