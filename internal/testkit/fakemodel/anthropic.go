package fakemodel

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// anthropicReader holds what the rules need to know about the blocks read so far.
type anthropicReader struct {
	*Server
	req     *Request
	markers int
	images  []int // the longer side of each
	ids     map[string]bool
}

func (s *Server) readAnthropic(req *Request, fields map[string]gjson.Result) error {
	if err := checkFields(fields, "model messages stream max_tokens tools system thinking output_config cache_control"); err != nil {
		return err
	}
	limit, budget := fields["max_tokens"].Int(), fields["thinking"].Get("budget_tokens").Int()
	budgeted := fields["thinking"].Get("type").Str == "enabled"
	switch {
	case req.Header.Get("Anthropic-Version") == "":
		return errors.New("the anthropic-version header is required")
	case strings.HasPrefix(req.Key, "sk-ant-oat") && !strings.Contains(req.Header.Get("Anthropic-Beta"), "oauth-2025-04-20"):
		return errors.New("an OAuth token needs its anthropic-beta header")
	case refusesThinking(req.Model, fields["thinking"].Get("type").Str):
		return fmt.Errorf("thinking.type.%s is not supported for this model", fields["thinking"].Get("type").Str)
	case limit < 1:
		return errors.New("max_tokens is required")
	case budgeted && (budget < 1024 || budget >= limit):
		return errors.New("budget_tokens must be at least 1024 and below max_tokens")
	}
	r := anthropicReader{Server: s, req: req, ids: map[string]bool{}}
	r.countMarker(fields)
	for _, raw := range fields["tools"].Array() {
		t := raw.Map()
		r.countMarker(t)
		req.Tools = append(req.Tools, Tool{Name: t["name"].Str, Description: t["description"].Str, Schema: t["input_schema"].Raw})
	}
	var system Message
	if err := r.readContent(&system, fields["system"]); err != nil {
		return fmt.Errorf("system: %w", err)
	}
	req.System = system.Text
	turns := fields["messages"].Array()
	for i, turn := range turns {
		if err := r.readTurn(turn.Map(), i, len(turns)); err != nil {
			return fmt.Errorf("messages.%d: %w", i, err)
		}
	}
	switch {
	case r.markers > 4:
		return fmt.Errorf("a maximum of 4 blocks with cache_control may be provided; found %d", r.markers)
	case len(r.images) > 100 || len(r.images) > 20 && slices.Max(r.images) > 2000:
		return errors.New("a request takes 100 images, or 20 if any is over 2000 pixels")
	case budgeted && loopLacksThinking(turns):
		return errors.New("with thinking enabled, the final assistant turn must start with a thinking block")
	}
	return nil
}

// refusesThinking knows which of the real models refuse a type of thinking.
func refusesThinking(model, kind string) bool {
	refusing := map[string]string{
		"adaptive": "haiku-4-5 sonnet-4-5",
		"enabled":  "opus-4-7 opus-4-8 opus-5 sonnet-5 fable mythos",
		"disabled": "opus-5-5 sonnet-5-5 fable mythos",
	}
	return slices.ContainsFunc(strings.Fields(refusing[kind]), func(family string) bool { return strings.HasPrefix(model, "claude-"+family) })
}

// loopLacksThinking reports whether the request continues a tool loop that did not open with thinking.
func loopLacksThinking(turns []gjson.Result) bool {
	lacks := false
	for i := len(turns) - 1; i > 0 && turns[i].Get("content.0.type").Str == "tool_result"; i -= 2 {
		lacks = !strings.HasSuffix(turns[i-1].Get("content.0.type").Str, "thinking")
	}
	return lacks
}

func (r *anthropicReader) countMarker(fields map[string]gjson.Result) {
	if fields["cache_control"].Exists() {
		r.markers++
	}
}

// readTurn holds turns to strict alternation, which Bedrock demands and Anthropic accepts.
func (r *anthropicReader) readTurn(turn map[string]gjson.Result, i, count int) error {
	role, blocks := turn["role"].Str, turn["content"].Array()
	switch {
	case role != []string{"user", "assistant"}[i%2]:
		return errors.New("roles must alternate, starting with user")
	case role == "assistant" && i == count-1:
		return errors.New("the conversation must end with a user message")
	case len(blocks) == 0:
		return errors.New("content must not be empty")
	}
	if role == "assistant" {
		return r.readMessage(role, turn["content"])
	}
	for _, block := range blocks {
		if err := r.readMessage(role, block); err != nil {
			return err
		}
	}
	return nil
}

func (r *anthropicReader) readMessage(role string, content gjson.Result) error {
	m := Message{Role: role}
	if err := r.readContent(&m, content); err != nil {
		return err
	}
	if m.IsError && m.Images > 0 {
		return errors.New("all content must be type `text` if `is_error` is true")
	}
	r.req.Messages = append(r.req.Messages, m)
	if r.has(BindThinking) {
		r.req.history = digest(r.req.history, m.Role, m.Text, m.Thinking, fmt.Sprint(m.Calls))
	}
	return nil
}

// readContent takes a string, one block or a list of blocks.
func (r *anthropicReader) readContent(m *Message, content gjson.Result) error {
	for _, raw := range content.Array() {
		block := map[string]gjson.Result{"type": {Str: "text"}, "text": raw}
		if raw.IsObject() {
			block = raw.Map()
		}
		r.countMarker(block)
		if err := r.readBlock(m, block); err != nil {
			return err
		}
	}
	return nil
}

func (r *anthropicReader) readBlock(m *Message, block map[string]gjson.Result) error {
	kind, assistant := block["type"].Str, m.Role == "assistant"
	switch {
	case kind == "text":
		if strings.TrimSpace(block["text"].Str) == "" {
			return errors.New("text content blocks must be non-empty")
		}
		m.addText(block["text"].Str)
	case kind == "image" && !assistant:
		side, err := checkImage(cmp.Or(block["source"].Get("media_type").Str, "none"), block["source"].Get("data").Str)
		m.Images++
		r.images = append(r.images, side)
		return err
	case kind == "tool_result" && m.Role == "user":
		m.Role, m.CallID, m.IsError = "tool", block["tool_use_id"].Str, block["is_error"].Bool()
		if m.IsError && len(block["content"].Array()) == 0 {
			return errors.New("content cannot be empty if is_error is true")
		}
		return r.readContent(m, block["content"])
	case kind == "tool_use" && assistant:
		id := block["id"].Str
		if !isName(id) || r.ids[id] {
			return fmt.Errorf("tool_use id %q must be unique and match [a-zA-Z0-9_-]{1,64}", id)
		}
		r.ids[id] = true
		m.Calls = append(m.Calls, Call{ID: id, Name: block["name"].Str, Args: block["input"].Raw})
	case (kind == "thinking" || kind == "redacted_thinking") && assistant:
		if block["cache_control"].Exists() {
			return errors.New("cache_control cannot be set on a thinking block")
		}
		if kind == "thinking" && block["signature"].Str != sign(*r.req, block["thinking"].Str) {
			return errors.New("invalid `signature` in `thinking` block")
		}
		m.Thinking += block["thinking"].Str
	default:
		return fmt.Errorf("a block of type %q is not allowed here", kind)
	}
	return nil
}

// sign computes a thinking signature. It keeps no state, so the signature survives a server restart,
// as a real one does.
func sign(req Request, thinking string) string { return digest(req.Model, req.history, thinking) }

func digest(parts ...string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(parts, "\x00"))))
}

func anthropicEvents(req Request, reply Reply) [][]byte {
	var events [][]byte
	send := func(kind string, body object) {
		body["type"] = kind
		events = append(events, event(kind, body))
	}
	index := 0
	block := func(start object, kind, field, text string, last ...object) {
		send("content_block_start", object{"index": index, "content_block": start})
		for _, piece := range pieces(text) {
			send("content_block_delta", object{"index": index, "delta": object{"type": kind, field: piece}})
		}
		for _, delta := range last {
			send("content_block_delta", object{"index": index, "delta": delta})
		}
		send("content_block_stop", object{"index": index})
		index++
	}

	u := reply.Usage
	send("message_start", object{"message": object{
		"id": "msg_1", "type": "message", "role": "assistant", "model": req.Model, "content": []object{}, "stop_reason": nil,
		"usage": object{"input_tokens": u.Input, "cache_read_input_tokens": u.CacheRead, "cache_creation_input_tokens": u.CacheWrite, "output_tokens": min(1, u.Output)},
	}})
	send("ping", object{})
	if reply.Thinking != "" {
		block(object{"type": "thinking", "thinking": ""}, "thinking_delta", "thinking", reply.Thinking,
			object{"type": "signature_delta", "signature": sign(req, reply.Thinking)})
	}
	if reply.Text != "" {
		block(object{"type": "text", "text": ""}, "text_delta", "text", reply.Text)
	}
	for _, call := range reply.Calls {
		block(object{"type": "tool_use", "id": call.ID, "name": call.Name, "input": object{}}, "input_json_delta", "partial_json", call.Args)
	}
	reasons := map[Finish]Finish{Stop: "end_turn", ToolUse: "tool_use", Length: "max_tokens", Refusal: "refusal"}
	send("message_delta", object{
		"delta": object{"stop_reason": cmp.Or(reasons[reply.Finish], reply.Finish)},
		"usage": object{"input_tokens": nil, "output_tokens": u.Output},
	})
	send("message_stop", object{})
	return events
}
