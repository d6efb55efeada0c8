package sessions

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"chela/internal/core/llm"
	"chela/internal/core/tool"
	"chela/internal/core/work"
	"chela/internal/store"
	"chela/internal/tools/toolkit"
)

const (
	sendSchema = `{"type":"object","properties":{"message":{"type":"string"},"sessionKey":{"type":"string"},"label":{"type":"string"},` +
		`"agentId":{"type":"string"},"timeoutSeconds":{"type":"integer"}},"required":["message"]}`

	defaultWait, maxWait = 30, 600 // seconds
)

var sendTool = toolkit.Declare("sessions_send", readText("send"), sendSchema, tool.Traits{
	Group: tool.GroupSessions, Profiles: tool.Coding | tool.Messaging, Risk: tool.HighRisk, Idempotent: true,
	Keywords: "ask another other session agent forward 转告 另一个会话 其他会话 转发",
})

type sendArgs struct {
	Message, SessionKey, Label, AgentID string
	TimeoutSeconds                      *int
}

// send parks the run while it waits for the reply, so the run holds no slot that the other session needs. The other
// session's turn does not have this tool, so two sessions cannot message each other for ever.
func (t *tools) send(ctx context.Context, args sendArgs, call tool.Call) (tool.Result, error) {
	in, err := t.childInput(ctx, call, sendTool.Name)
	if err != nil {
		return tool.Result{}, err
	}
	if in.SessionKey, err = t.Store.SessionOf(ctx, in.ID); errors.Is(err, store.ErrNotFound) {
		if in.SessionKey, err = t.recipient(ctx, args); err == nil {
			in.Message = llm.UserText(args.Message)
			in.Message.Untrusted = t.run.Guard.Untrusted(ctx)
			in.Message.Preamble = fmt.Sprintf(readText("relay"), t.self)
			err = t.Send(ctx, in)
		}
	}
	if err != nil {
		return tool.Result{}, err
	}

	wait := defaultWait
	if t.OneShot {
		wait = maxWait
	} else if args.TimeoutSeconds != nil {
		wait = min(*args.TimeoutSeconds, maxWait)
	}
	answer := object{"runId": in.ID, "sessionKey": in.SessionKey}
	// The message has been sent. If a shutdown failed this read, the model would be told otherwise and send it again.
	outcome, err := t.Store.Outcome(context.WithoutCancel(ctx), in.ID)
	switch {
	case err != nil:
		return tool.Result{}, err
	case wait <= 0:
		answer["status"] = "accepted"
	case outcome != nil && outcome.Status == work.OK:
		answer["status"], answer["reply"] = "ok", outcome.Reply
	case outcome != nil:
		answer["status"], answer["error"] = "error", outcome.Error
	case call.Answer == nil:
		return tool.Result{Wait: &tool.Wait{Kind: tool.ForInput, InputID: in.ID, Deadline: time.Now().Add(time.Duration(wait) * time.Second)}}, nil
	default:
		answer["status"], answer["error"] = "timeout", "The message will still get its turn. Do not send it again; sessions_history will show the reply."
	}
	result, err := jsonResult(answer)
	if answer["reply"] != nil {
		result.Untrusted = outcome.Untrusted
	}
	return result, err
}

func (t *tools) recipient(ctx context.Context, args sendArgs) (string, error) {
	if args.SessionKey == "" {
		found, err := t.matching(ctx, listArgs{Label: args.Label, AgentID: args.AgentID, Limit: 2})
		switch {
		case err != nil:
			return "", err
		case strings.TrimSpace(args.Label) == "" || len(found) != 1:
			return "", errors.New("give a sessionKey, or a label that exactly one session has; sessions_list shows both")
		}
		args.SessionKey = found[0].Key
	}
	session, err := t.find(ctx, args.AgentID, args.SessionKey)
	if err == nil && session.Key == t.self {
		err = errors.New("that is this session; just reply")
	}
	return session.Key, err
}
