package openaiapi

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"chela/internal/app"
	"chela/internal/core/document"
	"chela/internal/core/llm"
	"chela/internal/store"
	"chela/internal/tools/client"
)

const (
	maxTools  = 128
	nameChars = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"

	requiredToolPrompt = "Call one of these tools before you answer, unless you have just had its result: %s."
)

// functionFields returns a tool's definition, which Chat Completions nests under "function" and Responses does not.
func functionFields(tool gjson.Result) gjson.Result {
	if inner := tool.Get("function"); inner.IsObject() {
		return inner
	}
	return tool
}

func (c commonFields) declaredTools() (specs []llm.ToolSpec, err error) {
	if len(c.Tools) > maxTools {
		return nil, badRequest("tools", "a request can hold at most %d tools", maxTools)
	}
	for i, raw := range c.Tools {
		tool, at := gjson.ParseBytes(raw), fmt.Sprintf("tools[%d]", i)
		f := functionFields(tool)
		spec, schema := llm.ToolSpec{Name: f.Get("name").Str, Description: f.Get("description").Str}, f.Get("parameters")
		switch {
		case tool.Get("type").Str != "function":
			return nil, badRequest(at, "%s: chela takes only tools of type function; the agent has its own for the web and for files", at)
		case spec.Name == "" || len(spec.Name) > 64 || strings.Trim(spec.Name, nameChars) != "":
			return nil, badRequest(at, "%s needs a name of up to 64 letters, digits, _ and -", at)
		case slices.ContainsFunc(specs, func(s llm.ToolSpec) bool { return s.Name == spec.Name }):
			return nil, badRequest(at, "there are two tools named %s", spec.Name)
		case schema.IsObject():
			spec.Schema = json.RawMessage(schema.Raw)
		case schema.Type != gjson.Null:
			return nil, badRequest(at, "%s: parameters must be a JSON Schema object", at)
		default:
			spec.Schema = json.RawMessage(`{"type":"object","properties":{}}`)
		}
		specs = append(specs, spec)
	}
	return specs, nil
}

// clientTools returns the tools that tool_choice allows, and the instruction for the model if it must call one.
func (c commonFields) clientTools() (specs []llm.ToolSpec, instruction string, err error) {
	choice := gjson.ParseBytes(c.ToolChoice)
	if choice.Str == "none" {
		return nil, "", nil
	}
	if specs, err = c.declaredTools(); err != nil {
		return nil, "", err
	}
	only := func(tools ...gjson.Result) {
		specs = slices.DeleteFunc(specs, func(s llm.ToolSpec) bool {
			return !slices.ContainsFunc(tools, func(t gjson.Result) bool { return functionFields(t).Get("name").Str == s.Name })
		})
	}
	mode := choice.String()
	switch choice.Get("type").Str {
	case "function":
		only(choice)
		mode = "required"
	case "allowed_tools":
		if inner := choice.Get("allowed_tools"); inner.Exists() {
			choice = inner
		}
		only(choice.Get("tools").Array()...)
		mode = choice.Get("mode").Str
	}
	switch {
	case mode == "" || mode == "auto":
		return specs, "", nil
	case mode != "required" || len(specs) == 0:
		return nil, "", badRequest("tool_choice", "tool_choice must be none, auto or required, or name a function that is in tools")
	}
	return specs, fmt.Sprintf(requiredToolPrompt, strings.Join(client.Names(specs), ", ")), nil
}

// toolCall is an earlier tool call that a client sends back.
type toolCall struct {
	ID       string `json:"id"`
	Function struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	} `json:"function"`
}

func (c *conversation) addCall(id, name, arguments string) {
	if last := len(c.history) - 1; last < 0 || c.history[last].Role != llm.Assistant {
		c.history = append(c.history, llm.Message{Role: llm.Assistant})
	}
	if !gjson.Valid(arguments) {
		arguments = "{}"
	}
	m := &c.history[len(c.history)-1]
	name = client.Names([]llm.ToolSpec{{Name: name}})[0]
	m.Content = append(m.Content, llm.Block{Type: llm.ToolCallBlock, ID: id, Name: name, Arguments: json.RawMessage(arguments)})
}

func (c *conversation) addResult(ctx context.Context, id string, parts content) error {
	if id == "" {
		return errors.New("a tool's result needs the id of its call")
	}
	blocks, err := c.blocks(ctx, parts, "user")
	if slices.ContainsFunc(blocks, document.IsAttachment) {
		return errors.New("a tool's result cannot hold a document; send its text, or put it in a user's message")
	}
	c.history = append(c.history, llm.Message{Role: llm.ToolResult, ToolCallID: id, Content: blocks})
	return err
}

// takeResults collects the tool results that follow the model's last message, and reports whether there are any. It
// also writes them into the turn's message, which is used if no run waits for them any more.
func (c *conversation) takeResults() bool {
	start := len(c.history)
	for start > 0 && c.history[start-1].Role != llm.Assistant {
		start--
	}
	tail := c.history[start:]
	if !slices.ContainsFunc(tail, func(m llm.Message) bool { return m.Role == llm.ToolResult }) {
		return false
	}
	var calls []llm.Block
	if c.history = c.history[:start]; start > 0 {
		calls, c.history = c.history[start-1].Calls(), c.history[:start-1]
	}
	c.message, c.results = llm.Message{Role: llm.User}, map[string][]llm.Block{}
	for _, m := range tail {
		if m.Role == llm.ToolResult {
			call := "one of your tool calls"
			if i := slices.IndexFunc(calls, func(b llm.Block) bool { return b.ID == m.ToolCallID }); i >= 0 {
				call, c.includesCall = "your call of "+calls[i].Name+" with "+string(calls[i].Arguments), true
			}
			c.results[m.ToolCallID], c.lastCall = m.Content, m.ToolCallID
			c.message.Content = append(c.message.Content, llm.Text("[The result of "+call+":]"))
		} else {
			c.hasUserMessage = true
		}
		c.message.Content = append(c.message.Content, m.Content...)
	}
	return true
}

// resume finds the run that a request's tool results belong to. The turn continues that run if the run waits for the
// results, or got them from an earlier try. Otherwise the turn is a new run in the same session.
func (s *server) resume(ctx context.Context, t *turn, conv conversation) error {
	if conv.results == nil {
		return nil
	}
	call, err := s.app.Turns.FindCall(ctx, conv.lastCall)
	switch {
	case errors.Is(err, store.ErrNotFound) && conv.includesCall:
		return nil
	case errors.Is(err, store.ErrNotFound):
		return badRequest("", "no tool call has the id %s; send the message that holds the call too", quote(conv.lastCall))
	case err != nil:
		return err
	case conv.hasUserMessage || !call.Open && !call.Answered:
		t.SessionKey = call.SessionKey
		return nil
	}
	t.ID, t.SessionKey, t.results = call.RunID, call.SessionKey, conv.results
	t.idSuffix = "." + strings.TrimPrefix(conv.lastCall, "call_")
	return nil
}

// returnResults gives a parked run its tool results. The receipt is marked as a duplicate if the run has them already.
func (s *server) returnResults(ctx context.Context, t *turn) (app.Receipt, error) {
	receipt := app.Receipt{At: time.Now()}
	err := s.app.Waits.Return(ctx, t.SessionKey, t.results)
	if receipt.Duplicate = errors.Is(err, store.ErrNotFound); receipt.Duplicate {
		err = nil
	}
	return receipt, err
}

func (c completion) toolCalls() (calls []object) {
	for _, call := range c.calls {
		calls = append(calls, object{"id": call.ID, "type": "function", "function": object{"name": call.Name, "arguments": string(call.Arguments)}})
	}
	return calls
}

func (r *response) callItems() (items []object) {
	for _, call := range r.calls {
		items = append(items, object{
			"id": "fc_" + strings.TrimPrefix(call.ID, "call_"), "type": "function_call", "status": "completed",
			"call_id": call.ID, "name": call.Name, "arguments": string(call.Arguments),
		})
	}
	return items
}

// sendCalls streams the calls, which follow the message if there is one.
func (r *response) sendCalls(out *eventStream) {
	for index, item := range r.callItems() {
		if r.opened {
			index++
		}
		begun := maps.Clone(item)
		begun["status"], begun["arguments"] = "in_progress", ""
		r.send(out, "response.output_item.added", object{"output_index": index, "item": begun})
		r.send(out, "response.function_call_arguments.delta", object{"output_index": index, "item_id": item["id"], "delta": item["arguments"]})
		r.send(out, "response.function_call_arguments.done",
			object{"output_index": index, "item_id": item["id"], "name": item["name"], "arguments": item["arguments"]})
		r.send(out, "response.output_item.done", object{"output_index": index, "item": item})
	}
}
