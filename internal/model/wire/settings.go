package wire

import (
	"cmp"
	"slices"

	"chela/internal/core/llm"
)

// DefaultMaxTokens is the output limit for an API that needs one when neither the request nor the model has any.
const DefaultMaxTokens = 8192

// minOutput is the lowest output limit that MaxTokens falls to. If not even that fits, it is better for the server
// to report an overflow, which triggers compaction, than for the model to write a truncated reply.
const minOutput = 512

// MaxTokens returns the output limit for req, lowered to what the window leaves. If neither the
// request nor its model has one, it starts from fallback.
func MaxTokens(req llm.Request, fallback int) int {
	limit := cmp.Or(req.Model.MaxTokens, req.MaxTokens, fallback)
	if req.MaxTokens > 0 {
		limit = min(limit, req.MaxTokens)
	}
	if req.Model.ContextWindow <= 0 {
		return limit
	}
	return min(limit, max(req.Model.ContextWindow-promptBound(req), minOutput))
}

// promptBound estimates an upper bound for the prompt's size. It starts from this model's last reported count if
// that is still valid, and adds a margin for the messages that were not counted.
func promptBound(req llm.Request) int {
	padded := func(tokens int) int { return tokens + tokens/4 }
	estimate := req.EstimateTokens()
	for i, m := range slices.Backward(req.Messages) {
		if m.Role != llm.Assistant {
			continue
		}
		if !m.MadeBy(req.Model) || m.Stale || m.Usage.Estimated || m.Usage.Prompt() == 0 {
			break
		}
		// Clamp the result, in case the count was for a different history or for a prompt that the server truncated.
		return min(max(m.Usage.Prompt()+padded(llm.EstimateTokens(req.Messages[i:]...)), estimate), 2*estimate)
	}
	return padded(estimate)
}

// ThinkingEnabled reports whether reasoning is on for req, and whether req specifies that at all.
func ThinkingEnabled(req llm.Request) (on, set bool) {
	if req.Model.Reasoning && takesOnlyNone(req.Model) {
		return false, true
	}
	if !req.Model.Reasoning || req.Thinking == "" {
		return false, false
	}
	mapped, ok := req.Model.Compat.ReasoningEffortMap[string(req.Thinking)]
	if ok {
		return mapped != "none", true
	}
	return req.Thinking != "off", true
}

// takesOnlyNone reports whether the model must be told not to reason, whatever the level: some
// reason by default, and refuse tools when they do.
func takesOnlyNone(model llm.Model) bool {
	return slices.Equal(model.Compat.SupportedReasoningEfforts, []string{"none"})
}

// Effort returns the model's name for req's thinking level, or "" to leave the effort to the model.
// A level that the model lacks becomes the next lower one that still reasons, or else the lowest.
func Effort(req llm.Request) string {
	compat, level := req.Model.Compat, string(req.Thinking)
	if mapped, ok := compat.ReasoningEffortMap[level]; ok {
		return mapped
	}
	supported := compat.SupportedReasoningEfforts
	if len(supported) == 0 {
		supported = []string{"low", "medium", "high"}
	}
	if level == "off" && slices.Contains(supported, "none") || takesOnlyNone(req.Model) {
		return "none"
	}
	levels := []string{"off", "minimal", "low", "medium", "high", "xhigh", "max", "ultra"}
	wanted, effort := slices.Index(levels, level), ""
	for rank, name := range levels {
		if wanted >= 0 && slices.Contains(supported, name) && (effort == "" || rank <= wanted) {
			effort = name
		}
	}
	return effort
}

// Budget is the tokens of reasoning for a level, for models that take no effort.
func Budget(level llm.ThinkingLevel) int {
	switch level {
	case "off", "minimal":
		return 1024
	case "low":
		return 2048
	case "medium", "adaptive":
		return 8192
	case "high":
		return 16384
	}
	return 32768
}
