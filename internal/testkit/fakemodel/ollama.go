package fakemodel

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/tidwall/gjson"
)

// readOllama also refuses what the real server would take and then silently cut short.
func readOllama(req *Request, fields map[string]gjson.Result) error {
	if err := checkFields(fields, "model messages stream tools options think truncate shift"); err != nil {
		return err
	}
	if fields["options"].Get("num_ctx").Int() < 1 || !fields["truncate"].IsBool() || fields["truncate"].Bool() {
		return errors.New("without options.num_ctx and truncate: false, a long prompt is cut to a small default window")
	}
	readFunctionTools(req, fields["tools"])
	for i, raw := range fields["messages"].Array() {
		f := raw.Map()
		m := Message{Role: f["role"].Str, Text: f["content"].Str, Thinking: f["thinking"].Str, CallID: f["tool_call_id"].Str}
		if f["content"].Type != gjson.String || !slices.Contains([]string{"system", "user", "assistant", "tool"}, m.Role) {
			return fmt.Errorf("messages[%d] needs a known role and a string as its content", i)
		}
		for _, image := range f["images"].Array() {
			if _, err := checkImage("", image.Str); err != nil {
				return fmt.Errorf("messages[%d]: %w", i, err)
			}
			m.Images++
		}
		for _, call := range f["tool_calls"].Array() {
			m.Calls = append(m.Calls, Call{ID: call.Get("id").Str, Name: call.Get("function.name").Str, Args: call.Get("function.arguments").Raw})
		}
		if m.Role == "system" {
			req.System += m.Text
		} else {
			req.Messages = append(req.Messages, m)
		}
	}
	return nil
}

func line(data object) []byte { return append(marshal(data), '\n') }

func ollamaEvents(req Request, reply Reply) [][]byte {
	var events [][]byte
	send := func(field string, value any) {
		message := object{"role": "assistant", "content": ""}
		message[field] = value
		events = append(events, line(object{"model": req.Model, "message": message, "done": false}))
	}
	for _, piece := range pieces(reply.Thinking) {
		send("thinking", piece)
	}
	for _, piece := range pieces(reply.Text) {
		send("content", piece)
	}
	for i, call := range reply.Calls {
		send("tool_calls", []object{{"id": call.ID, "function": object{"index": i, "name": call.Name, "arguments": parsedArguments(call.Args)}}})
	}
	return append(events, line(object{
		"model": req.Model, "message": object{"role": "assistant", "content": ""}, "done": true,
		"done_reason":       cmp.Or(map[Finish]Finish{ToolUse: Stop}[reply.Finish], reply.Finish),
		"prompt_eval_count": reply.Usage.Prompt(), "prompt_eval_cached_count": reply.Usage.CacheRead, "eval_count": reply.Usage.Output,
	}))
}
