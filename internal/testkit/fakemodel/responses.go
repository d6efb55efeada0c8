package fakemodel

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/tidwall/gjson"
)

func (s *Server) readResponses(req *Request, fields map[string]gjson.Result) error {
	if err := checkFields(fields, "model input stream instructions tools max_output_tokens store include reasoning prompt_cache_key"); err != nil {
		return err
	}
	if limit := fields["max_output_tokens"]; limit.Exists() && limit.Int() < 16 {
		return errors.New("max_output_tokens must be at least 16")
	}
	tools := fields["tools"]
	if s.has(Plan) {
		if err := checkPlan(fields); err != nil {
			return err
		}
		tools = tools.Get("0.tools")
	}
	for _, t := range tools.Array() {
		if t.Get("type").Str != "function" || t.Get("strict").Type != gjson.False {
			return errors.New("a tool must be a flat function, and is held to strict rules unless strict is false")
		}
		req.Tools = append(req.Tools, Tool{Name: t.Get("name").Str, Description: t.Get("description").Str, Schema: t.Get("parameters").Raw})
	}
	req.System = fields["instructions"].Str
	r := itemReader{req: req}
	for i, item := range fields["input"].Array() {
		if err := r.read(item.Map()); err != nil {
			return fmt.Errorf("input[%d]: %w", i, err)
		}
	}
	return cmp.Or(r.endTurn(), checkToolCount(fields["tools"]))
}

func checkPlan(fields map[string]gjson.Result) error {
	group := fields["tools"].Get("0")
	switch {
	case fields["max_output_tokens"].Exists() || fields["store"].Type != gjson.False:
		return errors.New("a plan takes no max_output_tokens, and needs store: false")
	case group.Exists() && (group.Get("type").Str != "namespace" || group.Get("description").Str == "" || fields["tools"].Get("1").Exists()):
		return errors.New("a plan takes functions only in a namespace")
	}
	for _, call := range fields["input"].Get(`#(type=="function_call")#`).Array() {
		if group.Exists() && call.Get("namespace").Str != group.Get("name").Str {
			return errors.New("a call must name its namespace")
		}
	}
	return nil
}

// itemReader folds the items that a model made in one response into one message.
type itemReader struct {
	req      *Request
	turn     *Message
	reasoned bool // the turn has a reasoning item
	waiting  bool // the last item so far is a reasoning item
}

func (r *itemReader) endTurn() error {
	if r.waiting {
		return errors.New("an item of type reasoning was provided without its required following item")
	}
	if r.turn != nil {
		r.req.Messages = append(r.req.Messages, *r.turn)
	}
	r.turn, r.reasoned = nil, false
	return nil
}

func (r *itemReader) read(item map[string]gjson.Result) error {
	m := Message{Role: item["role"].Str}
	switch kind := item["type"].Str; {
	case kind == "function_call_output":
		m = Message{Role: "tool", CallID: item["call_id"].Str, Text: item["output"].Str}
	case kind == "message" && m.Role == "user":
		if err := readItemContent(&m, item["content"], "input_text"); err != nil {
			return err
		}
	default:
		r.turn = cmp.Or(r.turn, &Message{Role: "assistant"})
		return r.readOutput(kind, item)
	}
	err := r.endTurn()
	r.req.Messages = append(r.req.Messages, m)
	return err
}

func (r *itemReader) readOutput(kind string, item map[string]gjson.Result) error {
	id := item["id"].Str
	prefix := map[string]string{"reasoning": "rs", "function_call": "fc", "message": "msg"}[kind]
	switch {
	case prefix == "":
		return fmt.Errorf("unknown type %q", kind)
	case item["id"].Exists() && (!strings.HasPrefix(id, prefix) || !isName(id)):
		return fmt.Errorf("invalid id %q: expected up to 64 characters that begin with %s", id, prefix)
	case kind == "reasoning":
		summary := item["summary"].Get("0.text").Str
		if !item["encrypted_content"].Exists() || !item["summary"].IsArray() {
			return errors.New("items are not persisted when store is false")
		}
		if item["encrypted_content"].Str != sign(*r.req, summary) {
			return errors.New("the encrypted content could not be verified")
		}
		r.turn.Thinking += summary
		r.reasoned, r.waiting = true, true
		return nil
	case r.waiting && id == "":
		return r.endTurn()
	case !r.reasoned && id != "":
		return fmt.Errorf("item %s was provided without its required reasoning item", id)
	}
	r.waiting = false
	if kind == "message" {
		return readItemContent(r.turn, item["content"], "output_text")
	}
	call := Call{ID: item["call_id"].Str, Name: item["name"].Str, Args: item["arguments"].Str}
	if !isName(call.ID) {
		return fmt.Errorf("invalid call_id %q", call.ID)
	}
	r.turn.Calls = append(r.turn.Calls, call)
	return nil
}

func readItemContent(m *Message, content gjson.Result, textType string) error {
	for _, part := range content.Array() {
		switch kind := part.Get("type").Str; {
		case kind == textType:
			m.addText(part.Get("text").Str)
		case kind == "input_image" && m.Role == "user":
			mediaType, data, _ := strings.Cut(strings.TrimPrefix(part.Get("image_url").Str, "data:"), ";base64,")
			if _, err := checkImage(mediaType, data); err != nil {
				return err
			}
			m.Images++
		default:
			return fmt.Errorf("invalid value %q for the content of role %s", kind, m.Role)
		}
	}
	return nil
}

func responsesEvents(req Request, reply Reply) [][]byte {
	var events [][]byte
	send := func(kind string, body object) {
		body["type"], body["sequence_number"] = "response."+kind, len(events)
		events = append(events, event("response."+kind, body))
	}
	output := []object{}
	item := func(prefix string, fields object, deltas, text string, finished object) {
		index, id := len(output), fmt.Sprintf("%s_%d_%d", prefix, len(req.Messages), len(output))
		fields["id"] = id
		send("output_item.added", object{"output_index": index, "item": fields})
		for _, piece := range pieces(text) {
			send(deltas+".delta", object{"output_index": index, "item_id": id, "delta": piece})
		}
		maps.Copy(fields, finished)
		send("output_item.done", object{"output_index": index, "item": fields})
		output = append(output, fields)
	}
	say := func(phase, text string) {
		if text != "" {
			item("msg", object{"type": "message", "role": "assistant", "phase": phase, "content": []object{}}, "output_text", text,
				object{"content": []object{{"type": "output_text", "text": text}}})
		}
	}

	send("created", object{"response": object{"status": "in_progress", "error": nil}})
	if reply.Thinking != "" {
		finished := object{"summary": []object{{"type": "summary_text", "text": reply.Thinking}}, "encrypted_content": nil}
		if req.Get("include.0").Str == "reasoning.encrypted_content" {
			finished["encrypted_content"] = sign(req, reply.Thinking)
		}
		item("rs", object{"type": "reasoning", "summary": []object{}, "encrypted_content": "partial"}, "reasoning_summary_text", reply.Thinking, finished)
	}
	say("commentary", reply.Commentary)
	say("final_answer", reply.Text)
	for _, call := range reply.Calls {
		item("fc", object{"type": "function_call", "call_id": call.ID, "name": call.Name, "arguments": ""}, "function_call_arguments", call.Args,
			object{"arguments": call.Args})
	}
	u := reply.Usage
	response := object{"status": "completed", "error": nil, "output": output, "usage": object{
		"input_tokens": u.Prompt(), "output_tokens": u.Output,
		"input_tokens_details": object{"cached_tokens": u.CacheRead, "cache_write_tokens": u.CacheWrite},
	}}
	if reply.Finish != Stop && reply.Finish != ToolUse {
		reasons := map[Finish]Finish{Length: "max_output_tokens"}
		response["status"], response["incomplete_details"] = "incomplete", object{"reason": cmp.Or(reasons[reply.Finish], reply.Finish)}
	}
	send(fmt.Sprint(response["status"]), object{"response": response})
	return events
}
