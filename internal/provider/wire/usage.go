package wire

import (
	"github.com/tidwall/gjson"

	"chela/internal/llm"
)

// Tokens reads a count that a server reported, keeping nonsense out of the sums.
func Tokens(count gjson.Result) int { return int(min(max(count.Int(), 0), 1<<28)) }

// SplitPrompt takes the cached tokens out of a count of the prompt that includes them.
func SplitPrompt(prompt, read, written int) llm.Usage {
	read = min(prompt, read)
	written = min(prompt-read, written)
	return llm.Usage{Input: prompt - read - written, CacheRead: read, CacheWrite: written}
}
