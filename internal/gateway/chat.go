package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"chela/internal/api"
	"chela/internal/api/protocol"
	"chela/internal/app"
	"chela/internal/config"
	"chela/internal/core/llm"
	"chela/internal/core/reply"
	"chela/internal/core/work"
	"chela/internal/store"
)

const (
	defaultWait = 30 * time.Second
	// stopQueueDelay is how long a stop request holds up the requests behind it. A stop chooses its runs at once, so
	// later messages need not wait until those runs have ended.
	stopQueueDelay = 250 * time.Millisecond
)

// messageParams are the parameters of agent and chat.send.
type messageParams struct {
	Message        string            `json:"message"`
	IdempotencyKey string            `json:"idempotencyKey"`
	AgentID        string            `json:"agentId"`
	SessionKey     string            `json:"sessionKey"`
	SessionID      string            `json:"sessionId"`
	Model          string            `json:"model"`
	Provider       string            `json:"provider"`
	Thinking       llm.ThinkingLevel `json:"thinking"`
	System         string            `json:"extraSystemPrompt"`
	PromptMode     work.PromptMode   `json:"promptMode"`
	Deliver        bool              `json:"deliver"` // Only the method agent uses this field and the route fields below it.
	Channel        string            `json:"channel"`
	To             string            `json:"to"`
	AccountID      string            `json:"accountId"`
	ReplyChannel   string            `json:"replyChannel"`
	ReplyTo        string            `json:"replyTo"`
	ReplyAccountID string            `json:"replyAccountId"`
	Attachments    []attachment      `json:"attachments"`
	Timeout        *int              `json:"timeout"` // seconds
	TimeoutMs      *int              `json:"timeoutMs"`
}

func buildInput(r *request, p messageParams) (in work.Input, err error) {
	if p.IdempotencyKey == "" {
		return in, r.missing("idempotencyKey")
	}
	address, err := r.app.Sessions.Resolve(r.serverCtx, api.Address{Agent: p.AgentID, SessionKey: p.SessionKey, SessionID: p.SessionID})
	if err != nil {
		return in, err
	}
	if p.Provider != "" && p.Model != "" {
		p.Model = p.Provider + "/" + p.Model
	}
	in = work.Input{
		ID: p.IdempotencyKey, SessionKey: address.SessionKey, SessionID: address.SessionID, From: r.conn.sender(),
		CanAsk:  r.conn.scopes.Allow(api.Approvals),
		Options: work.Options{Model: p.Model, Thinking: p.Thinking, System: p.System, PromptMode: p.PromptMode},
	}
	if ms := p.TimeoutMs; ms != nil && p.Timeout == nil {
		p.Timeout = new(*ms/1000 + min(*ms%1000, 1))
	}
	if p.Timeout != nil {
		if *p.Timeout < 0 {
			return in, badRequest("invalid %s params: the timeout cannot be negative", r.Method)
		}
		in.TimeoutSeconds = cmp.Or(*p.Timeout, -1) // In the protocol, 0 means no limit.
	}
	if in.Written = &p.Message; p.Message != "" {
		in.Message = llm.UserText(p.Message)
	}
	if len(p.Attachments) > maxAttachments {
		return in, badRequest("a message may have at most %d attachments; send the rest in another", maxAttachments)
	}
	for i, a := range p.Attachments {
		block, untrusted, err := a.resolve(r)
		if err != nil {
			return in, badRequest("attachment %s cannot be used: %v", cmp.Or(a.FileName, fmt.Sprint(i+1)), err)
		}
		in.Message.Content, in.Message.Untrusted = append(in.Message.Content, block), cmp.Or(in.Message.Untrusted, untrusted)
	}
	return in, nil
}

// sendInput submits an input. For a new input it sends a response with the given status, ahead of all the input's
// events. For a duplicate it sends nothing.
func sendInput(r *request, in work.Input, status string) (app.Receipt, error) {
	defer r.startNext()
	defer r.hub.holdEvents(in.ID)()
	if text := strings.TrimSpace(in.Message.Text()); strings.EqualFold(text, "/stop") {
		defer time.AfterFunc(stopQueueDelay, r.startNext).Stop()
	}
	receipt, err := r.app.Turns.Send(r.serverCtx, in)
	if err == nil && !receipt.Duplicate {
		r.reply(object{"runId": receipt.ID, "status": status, "acceptedAt": receipt.At.UnixMilli(),
			"sessionKey": receipt.SessionKey, "agentId": work.AgentOf(receipt.SessionKey)})
	}
	return receipt, err
}

// answerDuplicate answers a request whose idempotency key has been used before.
func answerDuplicate(r *request, id string) (any, error) {
	switch outcome, err := r.app.Turns.Outcome(r.ctx, id); {
	case err != nil:
		return nil, err
	case outcome == nil:
		return object{"runId": id, "status": "in_flight"}, nil
	default:
		return runResult(id, *outcome)
	}
}

func runResult(id string, o work.Outcome) (any, error) {
	if o.Status == work.OK {
		return object{"runId": id, "status": "ok", "summary": "completed", "result": protocol.ResultOf(o)}, nil
	}
	return object{"runId": id, "status": "error", "summary": o.Error, "aborted": o.Status == work.Aborted},
		&protocol.Error{Code: protocol.Unavailable, Message: o.Error, Retryable: o.Retryable(), Details: protocol.Details{Cause: o.Cause}}
}

func agentRun(r *request, p messageParams) (any, error) {
	in, err := buildInput(r, p)
	if err != nil {
		return nil, err
	}
	in.Mode = work.Followup // The caller expects its own reply, so the message must not join another run.
	if p.Deliver {
		route := work.Route{Channel: cmp.Or(p.ReplyChannel, p.Channel), Account: cmp.Or(p.ReplyAccountID, p.AccountID), To: cmp.Or(p.ReplyTo, p.To)}
		if in.Route, err = r.app.Chats.CompleteRoute(r.serverCtx, route); err != nil {
			return nil, err
		}
		in.Delivery = work.DeliverReplies
	}
	receipt, err := sendInput(r, in, "accepted")
	if err != nil {
		return nil, err
	}
	if receipt.Duplicate {
		return answerDuplicate(r, in.ID)
	}
	outcome, err := r.app.Turns.Wait(r.ctx, in.ID)
	if err != nil {
		return object{"runId": in.ID, "status": "error", "summary": r.app.Secrets.Mask(err.Error())}, err
	}
	r.hub.catchUp()
	return runResult(in.ID, outcome)
}

func chatSend(r *request, p messageParams) (any, error) {
	if p.SessionKey == "" {
		return nil, r.missing("sessionKey")
	}
	p.SessionID = "" // chat.send goes by the session key alone. The client's session id may be out of date.
	in, err := buildInput(r, p)
	if err != nil {
		return nil, err
	}
	switch receipt, err := sendInput(r, in, "started"); {
	case err != nil:
		return nil, err
	case receipt.Duplicate:
		return answerDuplicate(r, in.ID)
	default:
		return nil, errAnswered
	}
}

type waitParams struct {
	RunID     string `json:"runId"`
	TimeoutMs *int   `json:"timeoutMs"`
}

func agentWait(r *request, p waitParams) (any, error) {
	r.startNext() // This request is ordered only so that a message sent just before it has been accepted.
	if p.RunID == "" {
		return nil, r.missing("runId")
	}
	timeout := defaultWait
	if p.TimeoutMs != nil {
		timeout = config.Milliseconds(max(*p.TimeoutMs, 0))
	}
	ctx, cancel := context.WithTimeout(r.ctx, timeout)
	defer cancel()
	o, err := r.app.Turns.Wait(ctx, p.RunID)
	if errors.Is(err, store.ErrNotFound) || errors.Is(err, context.DeadlineExceeded) {
		return object{"runId": p.RunID, "status": "timeout"}, nil
	} else if err != nil {
		return nil, err
	}
	r.hub.catchUp()
	payload := object{"runId": p.RunID, "status": "ok", "startedAt": o.StartedAt.UnixMilli(), "endedAt": o.EndedAt.UnixMilli(), "stopReason": o.StopReason}
	if o.Status == work.Aborted {
		payload["stopReason"] = llm.StopAborted
	}
	if o.Status != work.OK {
		payload["status"], payload["error"], payload["retryable"] = "error", o.Error, o.Retryable()
	} else if text := reply.Shown(o.Reply); text != "" {
		payload["terminalReply"] = object{"text": text}
	}
	return payload, nil
}

func chatAbort(r *request, key string, p struct{ RunID string }) (any, error) {
	defer time.AfterFunc(stopQueueDelay, r.startNext).Stop()
	runIDs, err := r.app.Turns.Stop(r.serverCtx, api.StopRequest{SessionKey: key, InputID: p.RunID})
	if err != nil {
		return nil, err
	}
	r.hub.catchUp()
	return object{"ok": true, "aborted": len(runIDs) > 0, "runIds": append([]string{}, runIDs...)}, nil
}
