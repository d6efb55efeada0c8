package acp

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"chela/internal/base/secret"
	"chela/internal/base/texts"
	"chela/internal/core/event"
	"chela/internal/core/llm"
	"chela/internal/core/tool"
	"chela/internal/core/transcript"
	"chela/internal/engine/attempt"
)

// maxTextBytes bounds the text, and the reasoning, of one message.
const maxTextBytes = 4 << 20

// turn makes events and transcript entries of what an agent reports.
type turn struct {
	harness
	job        attempt.Job
	harnessEnv attempt.HarnessEnv
	ctx        context.Context // the run's
	live       atomic.Bool     // the prompt has been sent; earlier updates only replay a loaded session

	mu             sync.Mutex
	text, thinking strings.Builder
	pieces         map[event.Kind]*secret.Stream // masks a key that is split between two pieces
	calls          map[sdk.ToolCallId]*call
	err            error // the first write that failed
}

// call is one of the agent's tool calls, as far as it has been reported.
type call struct {
	tool.Call
	kind          sdk.ToolKind
	title, output string
	input         json.RawMessage
	done          bool
}

func (t *turn) update(u sdk.SessionUpdate) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case u.AgentMessageChunk != nil:
		t.stream(&t.text, event.Text, u.AgentMessageChunk.Content)
	case u.AgentThoughtChunk != nil:
		t.stream(&t.thinking, event.Thinking, u.AgentThoughtChunk.Content)
	case u.ToolCall != nil:
		c := u.ToolCall
		if earlier := t.calls[c.ToolCallId]; earlier != nil && earlier.done {
			delete(t.calls, c.ToolCallId)
		}
		t.track(sdk.ToolCallUpdate{
			ToolCallId: c.ToolCallId, Title: sdk.PatchSet(c.Title), Kind: sdk.PatchSet(c.Kind), Status: sdk.PatchSet(c.Status),
			Content: sdk.PatchSet(c.Content), RawInput: sdk.PatchSet(c.RawInput), RawOutput: sdk.PatchSet(c.RawOutput),
		})
	case u.ToolCallUpdate != nil:
		c := u.ToolCallUpdate
		t.track(sdk.ToolCallUpdate{ToolCallId: c.ToolCallId, Title: c.Title, Kind: c.Kind, Status: c.Status, Content: c.Content, RawInput: c.RawInput, RawOutput: c.RawOutput})
	}
}

func (t *turn) stream(into *strings.Builder, kind event.Kind, content sdk.ContentBlock) {
	if piece := textOf(content); piece != "" && into.Len() < maxTextBytes {
		into.WriteString(piece)
		if t.pieces == nil {
			t.pieces = map[event.Kind]*secret.Stream{event.Text: {Set: t.Builtin.Secrets}, event.Thinking: {Set: t.Builtin.Secrets}}
		}
		t.show(kind, t.pieces[kind].Add(piece))
		if into.Len() >= maxTextBytes && kind == event.Text {
			t.job.Emit(event.Event{Kind: event.Notice, Text: "The agent's reply reached the limit of 4 MiB, and any more of it is left out."})
		}
	}
}

func (t *turn) show(kind event.Kind, piece string) {
	if piece != "" {
		t.job.Emit(event.Event{Kind: kind, Text: piece})
	}
}

func (t *turn) mask(text string) string { return t.Builtin.Secrets.Mask(text) }

func textOf(content sdk.ContentBlock) string {
	switch {
	case content.Text != nil:
		return content.Text.Text
	case content.ResourceLink != nil:
		return content.ResourceLink.Uri
	case content.Resource != nil && content.Resource.Resource.TextResourceContents != nil:
		return content.Resource.Resource.TextResourceContents.Text
	}
	return ""
}

func valueOf[T any](p sdk.Patch[T]) T {
	v, _ := p.Value() // unset is the zero value
	return v
}

// track records an update of a call. The caller holds t.mu.
func (t *turn) track(u sdk.ToolCallUpdate) *call {
	c, known := t.calls[u.ToolCallId]
	if !known {
		c = &call{}
		t.calls[u.ToolCallId] = c
	}
	c.kind, c.title = cmp.Or(valueOf(u.Kind), c.kind), cmp.Or(valueOf(u.Title), c.title)
	if input := valueOf(u.RawInput); len(input) > 0 {
		c.input = input
	}
	var parts []string
	for _, content := range valueOf(u.Content) {
		if content.Content != nil {
			parts = append(parts, textOf(content.Content.Content))
		} else if content.Diff != nil {
			parts = append(parts, "Changed "+content.Diff.Path)
		}
	}
	c.output = texts.ElideMiddle(t.mask(cmp.Or(strings.Join(parts, "\n"), c.output, string(valueOf(u.RawOutput)))), t.job.Agent.Tools.MaxResultBytes)
	if !known {
		// Its own id and name might not suit a model that reads this transcript later.
		c.ID, c.Name = "acp_"+rand.Text()[:16], "acp_"+strings.Map(keepLetter, string(cmp.Or(c.kind, sdk.ToolKindOther)))
		c.Arguments = t.arguments(c)
		t.commitText()
		t.job.Emit(event.Event{Kind: event.ToolStart, Call: new(c.Call)})
	}
	if status := valueOf(u.Status); !c.done && (status == sdk.ToolCallStatusCompleted || status == sdk.ToolCallStatusFailed) {
		t.commitCall(c, status == sdk.ToolCallStatusFailed)
	}
	return c
}

func keepLetter(r rune) rune {
	if r < 'a' || r > 'z' {
		return '_'
	}
	return r
}

func (t *turn) arguments(c *call) json.RawMessage {
	arguments := map[string]any{"title": t.mask(c.title)}
	if input := json.RawMessage(t.Builtin.Secrets.MaskJSON(c.input)); json.Valid(input) && len(input) <= t.job.Agent.Tools.MaxResultBytes {
		arguments["input"] = input
	}
	data, _ := json.Marshal(arguments) // a string and valid JSON
	return data
}

// take returns the text and reasoning since the last message as a new message.
func (t *turn) take(stop llm.StopReason) llm.Message {
	for kind, pieces := range t.pieces {
		t.show(kind, pieces.Flush(stop == llm.StopAborted))
	}
	m := t.message(stop)
	if t.thinking.Len() > 0 {
		m.Content = append(m.Content, llm.Block{Type: llm.ThinkingBlock, Thinking: t.mask(t.thinking.String())})
	}
	if t.text.Len() > 0 {
		m.Content = append(m.Content, llm.Text(t.mask(t.text.String())))
	}
	t.text.Reset()
	t.thinking.Reset()
	return m
}

func (t *turn) message(stop llm.StopReason, content ...llm.Block) llm.Message {
	return llm.Message{Role: llm.Assistant, API: "acp", Provider: "acp", Model: t.agent.Name, StopReason: stop, Timestamp: time.Now().UnixMilli(), Content: content}
}

// commitText commits the text that the agent wrote before a call.
func (t *turn) commitText() {
	if m := t.take(llm.StopEnd); len(m.Content) > 0 {
		t.commit(m)
		t.job.Emit(event.Event{Kind: event.Block, Text: m.Text()})
	}
}

// commitCall commits a call together with its result. An agent's calls overlap freely, and chela would try to run any
// call that the transcript left open.
func (t *turn) commitCall(c *call, failed bool) {
	c.done, c.Arguments = true, t.arguments(c)
	result := tool.Text(cmp.Or(c.output, "(no output)"))
	result.IsError = failed
	t.commit(
		t.message(llm.StopToolUse, llm.Block{Type: llm.ToolCallBlock, ID: c.ID, Name: c.Name, Arguments: c.Arguments}),
		llm.Message{Role: llm.ToolResult, ToolCallID: c.ID, ToolName: c.Name, Content: result.Content, IsError: failed, Timestamp: time.Now().UnixMilli()})
	t.job.Emit(event.Event{Kind: event.ToolResult, Call: new(c.Call), Result: &result})
}

func (t *turn) commit(messages ...llm.Message) {
	var entries []transcript.Entry
	for _, m := range messages {
		entries = append(entries, transcript.Of(m))
	}
	if _, err := t.job.Run.Append(t.ctx, entries...); t.err == nil {
		t.err = err
	}
}

// finish closes the calls that never ended, and returns the reply.
func (t *turn) finish(stop llm.StopReason, failure error) (*llm.Message, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, id := range slices.Sorted(maps.Keys(t.calls)) {
		if c := t.calls[id]; !c.done {
			c.output = cmp.Or(c.output, "The agent never said how this call ended.")
			t.commitCall(c, true)
		}
	}
	if reply := t.take(stop); len(reply.Content) > 0 {
		return &reply, errors.Join(failure, t.err)
	}
	return nil, errors.Join(failure, t.err)
}
