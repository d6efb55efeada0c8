package gateway

import (
	"strings"
	"time"

	"chela/internal/api/protocol"
	"chela/internal/core/event"
	"chela/internal/core/llm"
	"chela/internal/core/reply"
	"chela/internal/core/work"
)

// Each text event repeats all the text so far. To keep the total size in proportion to the reply, an event is sent at
// most once per textInterval, and only when the text has grown by at least 1/textGrowth.
const (
	textInterval = 50 * time.Millisecond
	textGrowth   = 64
)

// runStream tracks what clients have been sent about one run.
type runStream struct {
	id, key string
	seq     int
	started bool

	markers reply.Stream
	text    strings.Builder // of the model's current message
	sent    int             // bytes of text that clients have
	sentAt  time.Time
	replace bool // The next text event replaces the text sent so far.

	draft *draft // for the web app
}

// sendEvent sends clients the protocol's events for one of the app's events. The caller holds h.mu, as it does for the
// methods below.
func (h *hub) sendEvent(e event.Event) {
	run := h.runs[e.RunID]
	if run == nil {
		run = &runStream{id: e.RunID, key: e.SessionKey}
		if e.Kind == event.Start || e.Kind == event.Queued { // An End event always follows these, and removes the entry.
			h.runs[e.RunID] = run
		}
	}
	if e.Kind == event.Text {
		if e.Text = run.markers.Add(e.Text); e.Text == "" {
			return
		}
	}
	h.sendToWebApp(run, e)
	switch e.Kind {
	case event.Queued:
		if !run.started {
			h.sendAgent(run, "run_status", object{"phase": "queued", "ahead": e.Count}, nil)
			h.sendChat(run, "status", object{"phase": "queued", "ahead": e.Count}, func(c *conn) bool { return c.version >= 4 })
		}
	case event.Start:
		run.started = true
		h.sendAgent(run, "lifecycle", object{"phase": "start", "startedAt": e.Time.UnixMilli()}, nil)
	case event.Joined:
		h.sendAgent(run, "run_status", object{"phase": "joined", "inputId": e.InputID}, nil)
	case event.Text:
		run.text.WriteString(e.Text)
	case event.Reset:
		if run.resetText(); run.replace {
			h.sendText(run)
		}
	case event.Block:
		run.text.WriteString(run.markers.Flush())
		h.flushText(run)
		run.resetText()
	case event.ToolStart, event.ToolResult:
		run.markers = reply.Stream{} // No Block event has reset this if the text before the call held only markers.
		h.sendTool(run, e)
	case event.Usage:
		h.sendAgent(run, "usage", object{"outputTokens": e.Usage.Output}, nil)
	case event.Compaction:
		h.sendAgent(run, "compaction", object{"phase": "end", "completed": true, "count": e.Count}, nil)
	case event.Notice:
		h.sendAgent(run, "notice", object{"text": e.Text}, nil)
	case event.Parked:
		h.sendAgent(run, "run_status", object{"phase": "waiting", "toolCallId": e.Call.ID}, nil)
		h.sendApproval(e)
	case event.Decided:
		h.sendApproval(e)
	case event.End:
		h.sendEnd(run, e)
	case event.Thinking: // reasoning stays out of the chat
	}
}

func (run *runStream) resetText() {
	run.text.Reset()
	run.markers = reply.Stream{}
	run.sent, run.replace = 0, run.replace || run.sent > 0
}

// sendDueText sends the buffered text that is due. It reports whether more text will be due once textInterval has
// passed.
func (h *hub) sendDueText(now time.Time) (waiting bool) {
	for _, run := range h.runs {
		switch fresh := run.text.Len() - run.sent; {
		case fresh == 0 || fresh < run.sent/textGrowth:
		case now.Sub(run.sentAt) < textInterval:
			waiting = true
		default:
			h.sendText(run)
			run.sentAt = now
		}
	}
	return waiting
}

func (h *hub) flushText(run *runStream) {
	if run.text.Len() > run.sent {
		h.sendText(run)
	}
}

func (h *hub) sendText(run *runStream) {
	text := run.text.String()
	data := object{"text": text, "delta": text[run.sent:]}
	delta := object{"message": assistantMessage(text), "deltaText": text[run.sent:]}
	if run.replace {
		data["replace"], delta["replace"] = true, true
	}
	wants := func(c *conn) bool { return !isWebApp(c) }
	h.sendAgent(run, "assistant", data, wants)
	h.sendChat(run, "delta", delta, wants)
	run.sent, run.replace = len(text), false
}

func assistantMessage(parts ...string) object {
	content := make([]object, len(parts))
	for i, text := range parts {
		content[i] = object{"type": "text", "text": text}
	}
	return object{"role": llm.Assistant, "content": content, "timestamp": time.Now().UnixMilli()}
}

func (h *hub) sendTool(run *runStream, e event.Event) {
	call := e.Call
	data := object{"phase": "start", "name": call.Name, "toolCallId": call.ID}
	item := object{"itemId": "tool:" + call.ID, "kind": "tool", "phase": "start", "status": "running",
		"name": call.Name, "title": call.Name, "toolCallId": call.ID}
	if result := e.Result; result == nil {
		data["args"] = call.Arguments
	} else {
		data["phase"], data["isError"], data["result"] = "result", result.IsError, object{"content": displayBlocks(result.Content), "details": result.Details}
		item["phase"], item["status"] = "end", "completed"
		if result.IsError {
			item["status"] = "failed"
		}
	}
	h.sendAgent(run, "tool", data, func(c *conn) bool { return c.hasCapability(protocol.CapToolEvents) })
	h.sendAgent(run, "item", item, nil)
}

// sendEnd sends the final chat event of an input. Each input gets exactly one.
func (h *hub) sendEnd(run *runStream, e event.Event) {
	o, fields := e.Outcome, object{}
	own := e.InputID == e.RunID
	if own {
		if o.Status == work.OK {
			run.text.WriteString(run.markers.Flush())
		}
		if o.Status != work.Failed {
			h.flushText(run)
		}
		h.sendLifecycleEnd(run, e)
	} else {
		fields["joinedRunId"] = e.RunID
		if run = h.runs[e.InputID]; run == nil {
			run = &runStream{id: e.InputID, key: e.SessionKey}
		}
	}
	delete(h.runs, e.InputID)
	if own && len(o.Notices) > 0 {
		fields["notices"] = o.Notices
	}
	switch o.Status {
	case work.OK:
		fields["stopReason"] = o.StopReason
		if text := reply.Shown(o.Reply); own && text != "" { // Most clients show only the message, so the notices are added to it.
			fields["message"] = assistantMessage(append([]string{text}, o.Notices...)...)
		}
		h.sendChat(run, "final", fields, nil)
	case work.Aborted:
		fields["stopReason"] = "rpc"
		if run.sent > 0 {
			fields["message"] = assistantMessage(run.text.String())
		}
		h.sendChat(run, "aborted", fields, nil)
	case work.Failed:
		fields["errorMessage"], fields["errorKind"], fields["cause"], fields["retryable"] = o.Error, errorKind(o), o.Cause, o.Retryable()
		h.sendChat(run, "error", fields, nil)
	}
	if own {
		h.announceChange(e.SessionKey, "run")
	}
}

func (h *hub) sendLifecycleEnd(run *runStream, e event.Event) {
	data := object{"phase": "end", "endedAt": e.Time.UnixMilli()}
	switch o := e.Outcome; {
	case o.Status == work.Failed:
		data["phase"], data["error"] = "error", o.Error
	case !run.started: // a chat command, or an input that was withdrawn
		return
	case o.Status == work.Aborted:
		data["aborted"] = true
	}
	h.sendAgent(run, "lifecycle", data, nil)
}

// errorKind puts a failure in one of the protocol's few classes.
func errorKind(o *work.Outcome) string {
	if o.Cause == work.CauseTimeout {
		return "timeout"
	}
	if n := len(o.Failures); o.Cause == work.CauseModel && n > 0 {
		classes := map[llm.ErrorKind]string{llm.RateLimit: "rate_limit", llm.Overflow: "context_length", llm.Refused: "refusal"}
		if class := classes[o.Failures[n-1].Kind]; class != "" {
			return class
		}
	}
	return "unknown"
}

func (h *hub) sendAgent(run *runStream, name string, data object, wants func(*conn) bool) {
	h.broadcast("agent", run.addRunFields(object{"stream": name, "data": data, "ts": time.Now().UnixMilli()}), wants)
}

func (h *hub) sendChat(run *runStream, state string, fields object, wants func(*conn) bool) {
	fields["state"] = state
	h.broadcast("chat", run.addRunFields(fields), wants)
}

func (run *runStream) addRunFields(payload object) object {
	run.seq++
	payload["runId"], payload["sessionKey"], payload["agentId"], payload["seq"] = run.id, run.key, work.AgentOf(run.key), run.seq
	return payload
}
