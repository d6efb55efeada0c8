package wire

import (
	"github.com/tidwall/gjson"

	"chela/internal/core/llm"
)

// Tokens reads a token count that a server reported, and clamps it to a plausible range.
func Tokens(count gjson.Result) int { return int(min(max(count.Int(), 0), 1<<28)) }

// SplitPrompt takes the cached tokens out of a count of the prompt that includes them.
func SplitPrompt(prompt, read, written int) llm.Usage {
	read = min(prompt, read)
	written = min(prompt-read, written)
	return llm.Usage{Input: prompt - read - written, CacheRead: read, CacheWrite: written}
}

// ReadCost takes the charge from a usage object, where OpenRouter and routers like it report one.
func (r *Reply) ReadCost(usage gjson.Result) {
	cost := usage.Get("cost")
	if cost.Type != gjson.Number {
		return
	}
	// With the user's own key at the upstream provider, cost is only the router's fee.
	if usage.Get("is_byok").Bool() {
		cost.Num += usage.Get("cost_details.upstream_inference_cost").Num
	}
	r.cost = &cost.Num
}

func (r *Reply) priced(usage llm.Usage) llm.Usage {
	if r.cost != nil {
		usage = usage.WithReportedCost(*r.cost)
	}
	return usage.Priced(r.req.Model.Price.For(r.req.Cache))
}

// usageOnFailure returns the message for a failed request, which has no content but holds the usage that is likely
// to be billed. accepted means that the server had started work on the request. An error that comes before any
// output costs nothing.
func (r *Reply) usageOnFailure(accepted bool) llm.Message {
	usage := r.Usage
	refused := r.failure != nil && r.failure.Kind == llm.Refused
	if !accepted && !refused && r.progress == 0 && usage.Prompt()+usage.Output == 0 {
		return llm.Message{}
	}
	if usage.Prompt() == 0 {
		usage.Input, usage.Estimated = r.req.EstimateTokens(), true
	}
	// A count sent before the end, such as the 1 that Anthropic starts with, is incomplete.
	final := usage.Output > 1 && (refused || r.done || r.finish != "")
	if written := (r.written + llm.BytesPerToken - 1) / llm.BytesPerToken; !final && written > usage.Output {
		usage.Output, usage.Estimated = written, true
		if r.cost != nil && *r.cost == 0 {
			r.cost = nil // a placeholder from before the output
		}
	}
	return llm.Message{Usage: r.priced(usage)}
}
