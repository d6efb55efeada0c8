package toolpool

import (
	"chela/internal/core/llm"
	"chela/internal/core/tool"
)

// Matches reports whether a list of names, groups and globs, as a policy has, takes in a tool.
func Matches(entries []string, name string) bool {
	return firstMatch(entries, tool.Tool{ToolSpec: llm.ToolSpec{Name: name}}) != ""
}
