package provider

import (
	"path"
	"strings"

	"chela/internal/core/llm"
)

// TransformPrompt adapts a system prompt to the models that take switches in its text.
func TransformPrompt(model llm.Model, thinking llm.ThinkingLevel, system string) string {
	name := strings.ToLower(path.Base(model.ID))
	family, _, _ := strings.Cut(strings.ReplaceAll(name, ":", "-"), "-")
	switch {
	case family == "o1" || family == "o3" || family == "o4":
		return "Formatting re-enabled\n" + system // without this first line they write no Markdown
	case family == "qwen3" && thinking == "off":
		return system + "\n\n/no_think" // this works even if the server's chat template ignores the thinking setting
	default:
		return system
	}
}
