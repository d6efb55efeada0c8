package openai

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"chela/internal/core/llm"
	"chela/internal/model/wire"
)

func newDecoder(reply *wire.Reply) wire.Decoder {
	return &decoder{reply: reply, byIndex: map[string]*wire.Part{}, byID: map[string]*wire.Part{}}
}

type decoder struct {
	reply    *wire.Reply
	thinking *wire.Part
	details  []*detail
	refusal  strings.Builder
	byIndex  map[string]*wire.Part // the newest call for each index; "" holds the newest call overall
	byID     map[string]*wire.Part
}

func (d *decoder) Event(data string) {
	for key, value := range gjson.Parse(data).ForEach {
		switch key.Str {
		case "choices":
			for _, choice := range value.ForEach {
				d.choice(choice)
				break
			}
		case "usage":
			d.usage(value)
		case "x_groq":
			d.usage(value.Get("usage"))
			if why := value.Get("error").Str; why != "" {
				d.reply.Fail(&llm.Error{Kind: llm.Transient, Message: "the server stopped the reply early: " + why})
			}
		case "timings":
			d.timings(value)
		}
	}
}

func (d *decoder) Body(body string) {
	if gjson.Get(body, "choices.0.message").IsObject() {
		d.Event(body)
		d.reply.Done()
	}
}

func (d *decoder) choice(choice gjson.Result) {
	var delta, message gjson.Result
	var finish string
	for key, value := range choice.ForEach {
		switch key.Str {
		case "delta":
			delta = value
		case "message":
			message = value
		case "finish_reason":
			finish = value.Str
		case "usage":
			d.usage(value)
		case "error":
			if value.IsObject() {
				d.reply.Fail(wire.Classify(0, nil, value.Raw))
			}
		}
	}
	if !delta.IsObject() { // if a server sends both, message repeats everything so far
		delta = message
	}
	d.delta(delta)
	d.finish(finish)
}

func (d *decoder) delta(delta gjson.Result) {
	var content, calls, details gjson.Result
	var reasoning, plain string
	for key, value := range delta.ForEach {
		switch key.Str {
		case "content":
			content = value
		case "tool_calls":
			calls = value
		case reasoningContent:
			reasoning = value.Str
		case plainReasoning:
			plain = value.Str
		case "reasoning_details":
			details = value
		case "refusal":
			if value.Str != "" {
				d.refusal.WriteString(value.Str)
				d.reply.AddSize(len(value.Str))
			}
		case "function_call":
			d.call(gjson.Parse(`{"function":` + value.Raw + "}"))
		}
	}
	d.addReasoning(reasoning, plain, details)
	d.reply.Text(content.Str)
	if content.IsArray() {
		d.contentParts(content)
	}
	for _, call := range calls.ForEach {
		d.call(call)
	}
}

// contentParts reads content in Mistral's shape, where reasoning is a part with parts of its own.
func (d *decoder) contentParts(parts gjson.Result) {
	for _, part := range parts.Array() {
		for _, thought := range part.Get("thinking").Array() {
			d.reply.WriteThinking("", cmp.Or(thought.Str, thought.Get("text").Str))
		}
		d.reply.Text(part.Get("text").Str)
	}
}

func (d *decoder) call(piece gjson.Result) {
	function := piece.Get("function")
	index, id, name := piece.Get("index").String(), piece.Get("id").Str, function.Get("name").Str
	args := function.Get("arguments").String() // an object in place of a string gives its JSON
	if id == "" && name == "" && args == "" && !piece.Get("extra_content").Exists() {
		return
	}
	if d.extendName(index, id, name) {
		name = ""
	}
	part := d.findCall(index, id, name, args)
	if part == nil {
		part = d.reply.Call("", "")
	}
	part.ID, part.Name = cmp.Or(part.ID, id), cmp.Or(part.Name, name)
	part.ThoughtSignature = cmp.Or(part.ThoughtSignature, piece.Get("extra_content.google.thought_signature").Str)
	d.byIndex[index], d.byIndex[""], d.byID[part.ID] = part, part, part
	d.reply.AddSize(len(index) + len(id) + len(name))
	d.reply.Write(part, args)
}

// extendName reports whether name is the rest of a tool's name that came in two pieces, and adds it.
func (d *decoder) extendName(index, id, name string) bool {
	part := d.byIndex[index]
	if part == nil || name == "" || part.Name == "" || part.Body() != "" || id != "" && id != part.ID ||
		!slices.ContainsFunc(d.reply.Request().Tools, func(t llm.ToolSpec) bool { return t.Name == part.Name+name }) {
		return false
	}
	part.Name += name
	return true
}

// findCall returns the call that a piece belongs to, or nil if it starts one. Neither the index nor
// the id can be trusted alone: servers leave them out, repeat them, or change the id with each piece.
func (d *decoder) findCall(index, id, name, args string) *wire.Part {
	part := d.byIndex[index]
	if known := d.byID[id]; id != "" && known != nil && (index == "" || part != nil && part.ID != id) {
		part = known
	}
	switch {
	case part == nil || name == "" || part.Name == "":
		return part
	case name != part.Name, id != "" && part.ID != "" && id != part.ID:
		return nil
	}
	// The name is repeated, either because the server sends it with every piece or because a second
	// call has started.
	starts := strings.HasPrefix(strings.TrimSpace(args), "{") || args == "" && id == "" && part.ID == ""
	body := strings.TrimSpace(part.Body())
	if part.ID != "" && (body == "{}" || args == "{}" || body == strings.TrimSpace(args)) { // padding, or the whole call once more
		return part
	}
	if starts && strings.HasSuffix(body, "}") && wire.IsObject(body) {
		return nil
	}
	return part
}

func (d *decoder) finish(reason string) {
	switch reason = strings.ToLower(reason); reason {
	case "", "null":
	case "content_filter", "sensitive", "safety", "refusal":
		d.reply.Fail(&llm.Error{Kind: llm.Refused, Message: cmp.Or(d.refusal.String(), "the provider's content filter stopped the reply")})
	case "error", "network_error", "abort", "insufficient_system_resource", "malformed_function_call":
		d.reply.Fail(&llm.Error{Kind: llm.Transient, Message: "the server ended the reply with the finish reason " + reason})
	case "length", "max_tokens":
		d.reply.Finish(wire.CutOff)
	case "model_length", "model_context_window_exceeded":
		d.reply.Finish(wire.WindowFull)
	default:
		d.reply.Finish(wire.Ended)
	}
}

// usage takes the cached tokens out of prompt_tokens, which includes them.
func (d *decoder) usage(usage gjson.Result) {
	if !usage.IsObject() {
		return
	}
	count := func(path string) int { return wire.Tokens(usage.Get(path)) }
	u, prompt := &d.reply.Usage, count("prompt_tokens")
	u.Output = cmp.Or(count("completion_tokens"), u.Output)
	d.reply.ReadCost(usage)
	if prompt == 0 {
		return
	}
	output := u.Output
	*u = wire.SplitPrompt(prompt, cmp.Or(count("prompt_tokens_details.cached_tokens"), count("prompt_cache_hit_tokens"), count("cached_tokens")),
		count("prompt_tokens_details.cache_write_tokens"))
	// Google and xAI count reasoning in the total only.
	u.Output = max(output, count("total_tokens")-prompt)
}

// timings reads the counts that llama.cpp sends even when usage was not asked for.
func (d *decoder) timings(timings gjson.Result) {
	if u := &d.reply.Usage; u.Prompt() == 0 && timings.Get("cache_n").Exists() {
		count := func(path string) int { return wire.Tokens(timings.Get(path)) }
		u.Input, u.CacheRead, u.Output = count("prompt_n"), count("cache_n"), count("predicted_n")
	}
}

// End reports any refusal and stores the reasoning details, since both are complete only at the end.
func (d *decoder) End() {
	if d.refusal.Len() > 0 {
		d.reply.Fail(&llm.Error{Kind: llm.Refused, Message: d.refusal.String()})
	}
	d.storeDetails()
}
