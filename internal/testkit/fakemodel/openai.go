package fakemodel

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"
)

const (
	basicFields = "model messages stream max_tokens tools"
	extraFields = " tool_choice max_completion_tokens stream_options store prompt_cache_key reasoning_effort" +
		" reasoning thinking enable_thinking chat_template_kwargs"
)

func (s *Server) readOpenAI(req *Request, fields map[string]gjson.Result) error {
	known := basicFields + extraFields
	if s.has(Minimal) {
		known = basicFields
	}
	if err := checkFields(fields, known); err != nil {
		return err
	}
	if limit := fields["max_tokens"]; limit.Exists() && (limit.Int() < 1 || fields["max_completion_tokens"].Exists()) {
		return errors.New("max_tokens must be at least 1, and cannot be set beside max_completion_tokens")
	}
	if err := checkToolCount(fields["tools"]); err != nil {
		return err
	}
	readFunctionTools(req, fields["tools"])
	previous := ""
	for i, raw := range fields["messages"].Array() {
		m, err := s.readOpenAIMessage(raw.Map())
		if err == nil {
			err = s.checkOrder(previous, m.Role)
		}
		if err != nil {
			return fmt.Errorf("messages[%d]: %w", i, err)
		}
		if previous = m.Role; m.Role == "system" || m.Role == "developer" {
			req.System += m.Text
		} else {
			req.Messages = append(req.Messages, m)
		}
	}
	return nil
}

func readFunctionTools(req *Request, tools gjson.Result) {
	for _, t := range tools.Array() {
		f := t.Get("function").Map()
		req.Tools = append(req.Tools, Tool{Name: f["name"].Str, Description: f["description"].Str, Schema: f["parameters"].Raw})
	}
}

func (s *Server) checkOrder(previous, role string) error {
	switch {
	case s.has(Mistral) && previous == "tool" && role == "user":
		return errors.New("unexpected role user after role tool")
	case s.has(Minimal) && (role == "developer" || role == "system" && previous != ""):
		return errors.New("only one leading system message is allowed")
	case s.has(Minimal) && role == previous && role != "tool":
		return errors.New("conversation roles must alternate")
	}
	return nil
}

func (s *Server) readOpenAIMessage(fields map[string]gjson.Result) (Message, error) {
	m := Message{
		Role: fields["role"].Str, CallID: fields["tool_call_id"].Str,
		Thinking: cmp.Or(fields["reasoning_content"].Str, fields["reasoning"].Str),
	}
	if err := readParts(&m, fields["content"]); err != nil {
		return m, err
	}
	if s.has(Minimal) && !fields["content"].IsArray() && fields["content"].Type != gjson.String {
		return m, errors.New("content must not be null")
	}
	switch m.Role {
	case "assistant":
		return m, s.readCalls(&m, fields)
	case "tool":
		if s.has(Mistral) && fields["name"].Str == "" {
			return m, errors.New("a tool message needs a name")
		}
	case "user", "system", "developer":
	default:
		return m, fmt.Errorf("unknown role %q", m.Role)
	}
	if m.Text == "" && m.Images == 0 {
		return m, errors.New("content must not be empty")
	}
	return m, nil
}

func readParts(m *Message, content gjson.Result) error {
	if !content.IsArray() {
		m.Text = content.Str
		return nil
	}
	var texts []string
	for _, part := range content.Array() {
		if part.Get("type").Str == "text" {
			texts = append(texts, part.Get("text").Str)
			continue
		}
		if m.Role != "user" {
			return errors.New("images are only allowed in messages with role user")
		}
		mediaType, data, _ := strings.Cut(strings.TrimPrefix(part.Get("image_url.url").Str, "data:"), ";base64,")
		if _, err := checkImage(cmp.Or(mediaType, "none"), data); err != nil {
			return err
		}
		m.Images++
	}
	m.Text = strings.Join(texts, "\n")
	return nil
}

func (s *Server) readCalls(m *Message, fields map[string]gjson.Result) error {
	for _, raw := range fields["tool_calls"].Array() {
		call := Call{ID: raw.Get("id").Str, Name: raw.Get("function.name").Str, Args: raw.Get("function.arguments").Str}
		if call.ID == "" || len(call.ID) > 40 {
			return fmt.Errorf("call id %q is empty or a string too long", call.ID)
		}
		if s.has(Mistral) && (len(call.ID) != 9 || !madeOf(call.ID, alphanumeric, 9)) {
			return fmt.Errorf("call id %q must be nine letters or digits", call.ID)
		}
		m.Calls = append(m.Calls, call)
	}
	switch {
	case len(m.Calls) == 0 && (m.Text == "" || fields["tool_calls"].Exists()):
		return errors.New("an assistant message needs text or calls, and tool_calls must not be empty")
	case len(m.Calls) > 0 && s.has(DeepSeek) && fields["reasoning_content"].Type != gjson.String:
		return errors.New("reasoning_content must be passed back")
	}
	return nil
}

func openAIEvents(req Request, reply Reply) [][]byte {
	var events [][]byte
	chunk := func(body object) {
		body["id"], body["object"], body["model"] = "chatcmpl-1", "chat.completion.chunk", req.Model
		events = append(events, event("", body))
	}
	delta := func(d object) { chunk(object{"choices": []object{{"index": 0, "delta": d, "finish_reason": nil}}}) }

	delta(object{"role": "assistant", "content": ""})
	for _, piece := range pieces(reply.Thinking) {
		delta(object{"reasoning_content": piece})
	}
	for _, piece := range pieces(reply.Text) {
		delta(object{"content": piece})
	}
	for i, call := range reply.Calls {
		delta(object{"tool_calls": []object{{"index": i, "id": call.ID, "type": "function", "function": object{"name": call.Name, "arguments": ""}}}})
		for _, piece := range pieces(call.Args) {
			delta(object{"tool_calls": []object{{"index": i, "function": object{"arguments": piece}}}})
		}
	}
	chunk(object{"choices": []object{{"index": 0, "delta": object{}, "finish_reason": reply.Finish}}})
	u := reply.Usage
	chunk(object{"choices": []object{}, "usage": object{
		"prompt_tokens": u.Prompt(), "completion_tokens": u.Output, "total_tokens": u.Prompt() + u.Output,
		"prompt_tokens_details": object{"cached_tokens": u.CacheRead, "cache_write_tokens": u.CacheWrite},
	}})
	return append(events, []byte("data: [DONE]\n\n"))
}
