package catalog

import (
	"slices"
	"strconv"
	"strings"

	"chela/internal/core/llm"
)

// quirks returns the switches that a model needs because of its family and the API that reaches it.
func quirks(id string, e endpoint, known spec, info modelInfo) llm.Compat {
	var c llm.Compat
	name := strings.ToLower(id)
	isOf := func(families ...string) bool {
		return slices.ContainsFunc(families, func(family string) bool { return strings.Contains(name, family) })
	}
	// These models put their reasoning in tags only if the prompt tells them to.
	if isOf("deephermes", "hermes-4", "hermes4", "phi-4-reasoning", "phi4-reasoning") {
		c.ReasoningTags = new(true)
	}
	if e.api == apiAnthropic && known.Compat.AdaptiveThinking == nil {
		c = overlay(c, claudeThinking(name))
	}
	routed := e.hostedBy != nil && e.hostedBy.id == openRouter // it translates requests
	if e.api != apiCompletions || routed {
		return c
	}
	if info.needsAlternatingRoles || isOf("gemma", "mistral", "mixtral", "ministral", "devstral", "magistral", "llama-2", "deepseek-r", "sonar") {
		c.RequiresAlternatingRoles = new(true)
	}
	if isOf("gemini") {
		c.RequiresThoughtSignature = new(true)
	}
	// Over Chat Completions, OpenAI's models refuse tools while reasoning. From 5.6 on they reason
	// unless told not to.
	switch {
	case strings.HasPrefix(known.ID, "gpt-5.4"), strings.HasPrefix(known.ID, "gpt-5.5"):
		c.SupportsReasoningEffort = new(false)
	case strings.HasPrefix(known.ID, "gpt-") && slices.Contains(known.Compat.SupportedReasoningEfforts, "none"):
		c.SupportsReasoningEffort, c.SupportedReasoningEfforts = new(true), []string{"none"}
	}
	return c
}

// claudeThinking derives the thinking switches from the version of a Claude model that is not in the catalogue.
// Versions after 4.6 refuse a thinking budget, and from 5 on many refuse to turn thinking off.
func claudeThinking(name string) llm.Compat {
	_, rest, _ := strings.Cut(name, "claude-")
	var version []int
	for _, word := range strings.FieldsFunc(rest, func(r rune) bool { return r < '0' || r > '9' }) {
		if n, _ := strconv.Atoi(word); len(word) <= 2 { // a longer one is a date
			version = append(version, n)
		}
	}
	var c llm.Compat
	if slices.Compare(version, []int{4, 6}) >= 0 {
		c.AdaptiveThinking = new(true)
	}
	if slices.Compare(version, []int{5}) >= 0 {
		c.ReasoningEffortMap = map[string]string{"off": "low"}
	}
	return c
}
