package anthropic

import (
	"cmp"

	"github.com/tidwall/gjson"

	"chela/internal/core/llm"
	"chela/internal/model/wire"
)

func newDecoder(reply *wire.Reply) wire.Decoder {
	return &decoder{reply: reply, parts: map[int64]*wire.Part{}, inputs: map[*wire.Part]string{}}
}

type decoder struct {
	reply  *wire.Reply
	parts  map[int64]*wire.Part  // thinking and calls, by index
	inputs map[*wire.Part]string // the arguments that a call started with
}

// Event ignores pings, and the events and blocks that it does not know.
func (d *decoder) Event(data string) {
	switch gjson.Get(data, "type").Str {
	case "content_block_delta":
		d.delta(gjson.Get(data, "index").Int(), gjson.Get(data, "delta"))
	case "content_block_start":
		d.start(gjson.Get(data, "index").Int(), gjson.Get(data, "content_block"))
	case "content_block_stop":
		d.reply.SetReasoning(false)
	case "message_start":
		d.usage(gjson.Get(data, "message.usage"))
	case "message_delta":
		d.usage(gjson.Get(data, "usage"))
		d.stop(gjson.Get(data, "delta"))
	case "message_stop":
		d.reply.Done()
	}
}

func (d *decoder) Body(body string) {
	message := gjson.Parse(body)
	content := message.Get("content")
	if !content.IsArray() {
		return
	}
	for i, block := range content.Array() {
		d.start(int64(i), block)
	}
	d.usage(message.Get("usage"))
	d.stop(message)
	d.reply.Done()
}

// End gives the calls that got no deltas the arguments that they started with.
func (d *decoder) End() {
	for part, input := range d.inputs {
		if part.Body() == "" {
			d.reply.Write(part, input)
		}
	}
}

func (d *decoder) start(index int64, block gjson.Result) {
	delete(d.parts, index)
	d.reply.SetReasoning(block.Get("type").Str == "thinking")
	var part *wire.Part
	switch kind := block.Get("type").Str; kind {
	case "text":
		d.reply.Text(block.Get("text").Str)
		return
	case "thinking", "redacted_thinking":
		d.reply.EndText()
		part = d.reply.Thinking()
		part.Redacted = kind == "redacted_thinking"
		d.addSignature(part, cmp.Or(block.Get("signature").Str, block.Get("data").Str))
		d.reply.Write(part, block.Get("thinking").Str)
	case "tool_use":
		d.reply.EndText()
		part = d.reply.Call(block.Get("id").Str, block.Get("name").Str)
		// A streamed call starts with {}, which must not be mistaken for its arguments if the call is cut off.
		if input := block.Get("input"); len(input.Map()) > 0 {
			d.inputs[part] = input.Raw
			d.reply.AddSize(len(input.Raw))
		}
	default:
		return
	}
	d.parts[index] = part
}

func (d *decoder) delta(index int64, delta gjson.Result) {
	part := d.parts[index]
	switch kind := delta.Get("type").Str; {
	case kind == "text_delta":
		d.reply.Text(delta.Get("text").Str)
	case part == nil:
	case kind == "input_json_delta" && part.Type == llm.ToolCallBlock:
		d.reply.Write(part, delta.Get("partial_json").Str)
	case kind == "thinking_delta" && part.Type == llm.ThinkingBlock:
		d.reply.Write(part, delta.Get("thinking").Str)
	case kind == "signature_delta":
		d.addSignature(part, delta.Get("signature").Str)
	}
}

func (d *decoder) addSignature(part *wire.Part, signature string) {
	part.ThinkingSignature += signature
	d.reply.AddSize(len(signature))
}

// usage replaces the earlier counts, since they are cumulative. A null or zero count keeps the earlier value.
func (d *decoder) usage(usage gjson.Result) {
	d.reply.ReadCost(usage)
	u := &d.reply.Usage
	u.Input = cmp.Or(wire.Tokens(usage.Get("input_tokens")), u.Input)
	u.Output = cmp.Or(wire.Tokens(usage.Get("output_tokens")), u.Output)
	u.CacheRead = cmp.Or(wire.Tokens(usage.Get("cache_read_input_tokens")), u.CacheRead)
	u.CacheWrite = cmp.Or(wire.Tokens(usage.Get("cache_creation_input_tokens")), u.CacheWrite)
}

func (d *decoder) stop(fields gjson.Result) {
	switch fields.Get("stop_reason").Str {
	case "":
	case "max_tokens":
		d.reply.Finish(wire.CutOff)
	case "model_context_window_exceeded":
		d.reply.Finish(wire.WindowFull)
	case "refusal":
		d.reply.Fail(&llm.Error{Kind: llm.Refused, Message: fields.Get("stop_details.explanation").Str})
	default:
		d.reply.Finish(wire.Ended)
	}
}
