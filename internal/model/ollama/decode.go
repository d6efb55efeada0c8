package ollama

import (
	"fmt"

	"github.com/tidwall/gjson"

	"chela/internal/core/llm"
	"chela/internal/model/wire"
)

func newDecoder(reply *wire.Reply) wire.Decoder { return &decoder{reply: reply} }

type decoder struct{ reply *wire.Reply }

func (d *decoder) Event(data string) {
	chunk := gjson.Parse(data)
	message := chunk.Get("message")
	if piece := message.Get("thinking").Str; piece != "" {
		d.reply.WriteThinking(thinkingSignature, piece)
	}
	d.reply.Text(message.Get("content").Str)
	for _, call := range message.Get("tool_calls").Array() {
		part := d.reply.Call(call.Get("id").Str, call.Get("function.name").Str)
		d.reply.Write(part, call.Get("function.arguments").String())
	}
	if !chunk.Get("done").Bool() {
		return
	}
	count := func(path string) int { return wire.Tokens(chunk.Get(path)) }
	d.reply.Usage = wire.SplitPrompt(count("prompt_eval_count"), count("prompt_eval_cached_count"), 0)
	d.reply.Usage.Output = count("eval_count")
	if chunk.Get("done_reason").Str == "length" {
		d.reply.Finish(wire.CutOff)
	}
	d.checkTruncation()
	d.reply.Done()
}

func (d *decoder) Body(body string) { d.Event(body) }

func (*decoder) End() {}

// checkTruncation detects an Ollama too old to honour truncate: false. Such a server either cuts one long message
// to exactly the window, or drops whole messages, which is detectable only if far more was sent than can fit.
func (d *decoder) checkTruncation() {
	req := d.reply.Request()
	window, counted, sent := req.Model.ContextWindow, d.reply.Usage.Prompt(), req.FixedTokens()
	for i := range req.Messages {
		for j := range req.Messages[i].Content {
			b := &req.Messages[i].Content[j]
			sent += (len(b.Text) + len(b.Arguments)) / llm.BytesPerToken
		}
	}
	if window > 0 && (counted == window || sent > window+window/2) {
		d.reply.Fail(&llm.Error{Kind: llm.Overflow, PromptTokens: max(sent, counted), Window: window, Message: fmt.Sprintf(
			"Ollama cut the prompt to fit its window of %d tokens; contextWindow sets a larger one", window)})
	}
}
