package bedrock

import (
	"github.com/tidwall/gjson"

	"chela/internal/core/llm"
	"chela/internal/model/wire"
)

func newDecoder(reply *wire.Reply) wire.Decoder {
	return &decoder{reply: reply, parts: map[int64]*wire.Part{}}
}

type decoder struct {
	reply *wire.Reply
	parts map[int64]*wire.Part // reasoning and calls, by index
}

// Event ignores the events and blocks that it does not know.
func (d *decoder) Event(data string) {
	gjson.Parse(data).ForEach(func(kind, event gjson.Result) bool {
		switch index := event.Get("contentBlockIndex").Int(); kind.Str {
		case "contentBlockStart":
			if call := event.Get("start.toolUse"); call.Exists() {
				d.reply.EndText()
				d.parts[index] = d.reply.Call(call.Get("toolUseId").Str, call.Get("name").Str)
				// Bedrock holds back a long argument and sends no keep-alives, so it needs the longer timeout too.
				d.reply.SetReasoning(true)
			}
		case "contentBlockDelta":
			d.delta(index, event.Get("delta"))
		case "contentBlockStop":
			d.reply.SetReasoning(false)
		case "messageStop":
			d.stop(event.Get("stopReason").Str)
		case "metadata":
			count := func(name string) int { return wire.Tokens(event.Get("usage." + name)) }
			d.reply.Usage = llm.Usage{
				Input: count("inputTokens"), Output: count("outputTokens"), CacheRead: count("cacheReadInputTokens"), CacheWrite: count("cacheWriteInputTokens"),
			}
		}
		return false
	})
}

// Body reads nothing, since this operation always streams.
func (d *decoder) Body(string) {}

func (d *decoder) End() {}

func (d *decoder) delta(index int64, delta gjson.Result) {
	part := d.parts[index]
	switch reasoning := delta.Get("reasoningContent"); {
	case reasoning.Exists() && (part == nil || part.Type == llm.ThinkingBlock):
		if part == nil { // Only a call has an event for its start.
			d.reply.EndText()
			d.reply.SetReasoning(true)
			part = d.reply.Thinking()
			d.parts[index] = part
		}
		redacted := reasoning.Get("redactedContent").Str
		signature := reasoning.Get("signature").Str + redacted
		part.Redacted, part.ThinkingSignature = part.Redacted || redacted != "", part.ThinkingSignature+signature
		d.reply.AddSize(len(signature))
		d.reply.Write(part, reasoning.Get("text").Str)
	case part != nil && part.Type == llm.ToolCallBlock:
		d.reply.Write(part, delta.Get("toolUse.input").Str)
	default:
		d.reply.Text(delta.Get("text").Str)
	}
}

func (d *decoder) stop(reason string) {
	switch reason {
	case "max_tokens":
		d.reply.Finish(wire.CutOff)
	case "model_context_window_exceeded":
		d.reply.Finish(wire.WindowFull)
	case "guardrail_intervened", "content_filtered", "refusal":
		d.reply.Fail(&llm.Error{Kind: llm.Refused, Message: "Bedrock stopped the reply: " + reason})
	case "malformed_model_output", "malformed_tool_use":
		d.reply.Fail(&llm.Error{Kind: llm.Transient, Message: "Bedrock could not read what the model wrote: " + reason})
	default:
		d.reply.Finish(wire.Ended)
	}
}
