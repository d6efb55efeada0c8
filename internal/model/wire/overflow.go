package wire

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"

	"chela/internal/core/llm"
)

func isOverflow(c errorBody) bool {
	return c.has("context_length_exceeded", "exceed_context_size", "prompt is too long", "prompt too long", "input is too long",
		"exceed context limit", "exceeds the context window", "context window exceed", "context length exceed",
		"maximum context length", "max context length", "maximum prompt length", "greater than the context length",
		"available context size", "context size has been exceeded", "reduce the length of the messages", "too large for model with",
		"exceeded model token limit", "longer than the maximum model length", "range of input length", "exceeds the context length",
		"longer than the model's context length", "prompt exceeds max length") ||
		c.has("input token count", "prompt token count") && c.has("exceeds")
}

// overflowSizes extracts the prompt's size and the window from an overflow error. The patterns are compiled on
// each call, because overflows are rare and compiling them at start-up would slow every command.
func overflowSizes(c errorBody) (prompt, window int) {
	first := func(field string, patterns ...string) int {
		for _, pattern := range patterns {
			if match := regexp.MustCompile(strings.Replace(pattern, "#", `(\d[\d,]*)`, 1)).FindStringSubmatch(c.searchText); match != nil {
				return Tokens(gjson.Parse(strings.ReplaceAll(match[1], ",", "")))
			}
		}
		return Tokens(c.fields.Get(field))
	}
	prompt = first("n_prompt_tokens", `# tokens >`, `context limit: #`, `# in the messages`, `# of text input`, `# input tokens`,
		`(?:resulted in|requested|contains) (?:about )?# tokens`, `token count \(#`, `token count of #`, `(?:request|input|input length) \(# tokens`)
	window = first("n_ctx", `> #`, `maximum (?:context|prompt) length is #`, `tokens allowed \(#`, `# maximum context`,
		`context (?:size|length) \(#`, `token limit: #`, `limit of # tokens`, `exceeds the limit of #`)
	return prompt, window
}

// silentOverflow returns an overflow error if a reply that looks successful shows that the prompt did not fit.
func (r *Reply) silentOverflow(empty bool) error {
	prompt, window := r.Usage.Prompt(), r.req.Model.ContextWindow
	// A default window is a guess, and no reason to throw away an answer.
	known := window > 0 && r.req.Model.WindowSource != "default"
	full := known && prompt+r.Usage.Output >= window-window/50
	var message string
	switch {
	case known && prompt > window && prompt-imagesAsText(r.req.Messages) > window:
		message = fmt.Sprintf("the server counted %d tokens for a window of %d, and may have dropped some", prompt, window)
	case empty && r.wasCut() && (full || r.finish == WindowFull || r.Usage.Output <= 1):
		message = "the model had no room to write anything; the server's window may be smaller than contextWindow says"
	default:
		return nil
	}
	return &llm.Error{Kind: llm.Overflow, Message: message, PromptTokens: prompt}
}

// imagesAsText returns the tokens that images add if a server estimates the prompt from the request's size in
// bytes. A model does not really count them as that many tokens.
func imagesAsText(messages []llm.Message) (tokens int) {
	for _, m := range messages {
		for _, block := range m.Content {
			tokens += len(block.Data) / llm.BytesPerToken
		}
	}
	return tokens
}
