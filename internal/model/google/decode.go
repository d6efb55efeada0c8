package google

import (
	"cmp"
	"strings"

	"github.com/tidwall/gjson"

	"chela/internal/core/llm"
	"chela/internal/model/wire"
)

func newDecoder(reply *wire.Reply) wire.Decoder { return &decoder{reply: reply} }

type decoder struct {
	reply     *wire.Reply
	thinking  *wire.Part
	signature string // the current text's signature, which may arrive with its first piece or in an empty last piece
}

func (d *decoder) Event(data string) {
	for key, value := range gjson.Parse(data).ForEach {
		switch key.Str {
		case "candidates":
			candidate := value.Get("0")
			for _, part := range candidate.Get("content.parts").ForEach {
				d.part(part)
			}
			d.finish(candidate.Get("finishReason").Str, candidate)
		case "usageMetadata":
			d.usage(value)
		case "promptFeedback":
			if reason := value.Get("blockReason").Str; reason != "" {
				d.fail(llm.Refused, "Google blocked the prompt for "+reason, value.Get("blockReasonMessage").Str)
			}
		}
	}
}

// Body reads one response, or the list of them that a server sends when it ignores alt=sse.
func (d *decoder) Body(body string) {
	for _, chunk := range gjson.Parse(body).Array() {
		if chunk.Get("error").Exists() {
			d.reply.Fail(wire.Classify(0, nil, chunk.Raw))
		}
		d.Event(chunk.Raw)
	}
}

func (d *decoder) End() { d.endText() }

func (d *decoder) endText() {
	d.reply.SignText(d.signature)
	d.reply.EndText()
	d.signature = ""
}

func (d *decoder) part(part gjson.Result) {
	text, signature := part.Get("text").Str, part.Get("thoughtSignature").Str
	if signature != "" {
		d.reply.AddSize(len(signature))
	}
	switch call := part.Get("functionCall"); {
	case call.IsObject():
		d.endText()
		d.thinking = nil
		p := d.reply.Call(call.Get("id").Str, call.Get("name").Str)
		p.ThoughtSignature = signature
		d.reply.Write(p, call.Get("args").String())
	case part.Get("thought").Bool():
		if d.thinking == nil || signature != "" && d.thinking.ThinkingSignature != "" {
			d.thinking = d.reply.Thinking()
		}
		d.thinking.ThinkingSignature = cmp.Or(signature, d.thinking.ThinkingSignature)
		d.reply.Write(d.thinking, text)
	default:
		d.signature = cmp.Or(signature, d.signature)
		d.reply.Text(text)
	}
}

func (d *decoder) finish(reason string, candidate gjson.Result) {
	switch reason {
	case "", "FINISH_REASON_UNSPECIFIED":
	case "MAX_TOKENS", "CONTINUATION":
		d.reply.Finish(wire.CutOff)
	case "SAFETY", "RECITATION", "LANGUAGE", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "IMAGE_SAFETY", "IMAGE_PROHIBITED_CONTENT", "IMAGE_RECITATION":
		d.fail(llm.Refused, "Google stopped the reply for "+reason, candidate.Get("finishMessage").Str)
	case "MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL", "TOO_MANY_TOOL_CALLS", "MALFORMED_RESPONSE", "OTHER":
		d.fail(llm.Transient, "the server ended the reply with the finish reason "+reason, candidate.Get("finishMessage").Str)
	case "MISSING_THOUGHT_SIGNATURE":
		d.reply.Fail(&llm.Error{Kind: llm.Invalid, RejectedPart: llm.BadSignature, Message: "a thought signature is missing"})
	default:
		d.reply.Finish(wire.Ended)
	}
}

func (d *decoder) fail(kind llm.ErrorKind, what, detail string) {
	d.reply.Fail(&llm.Error{Kind: kind, Message: strings.TrimSuffix(what+": "+detail, ": ")})
}

// usage replaces the earlier counts, since they are cumulative. Thoughts are billed as output but
// reported separately.
func (d *decoder) usage(usage gjson.Result) {
	count := func(path string) int { return wire.Tokens(usage.Get(path)) }
	output := cmp.Or(count("candidatesTokenCount")+count("thoughtsTokenCount"), d.reply.Usage.Output)
	if prompt := count("promptTokenCount"); prompt > 0 {
		d.reply.Usage = wire.SplitPrompt(prompt, cmp.Or(count("cachedContentTokenCount"), d.reply.Usage.CacheRead), 0)
	}
	d.reply.Usage.Output = output
}
