package transcript

import (
	"fmt"

	"chela/internal/core/llm"
)

// OpenResultTool is the tool that a stub tells the model to call.
const OpenResultTool = "open_result"

// maxUnstubbedTokens is the size up to which a result stays whole. Such results hold ids, counts and errors, and a
// stub would save next to nothing.
const maxUnstubbedTokens = 150

// Stubbable reports whether a Trim with Stubs would replace the entry.
func (e Entry) Stubbable() bool {
	return e.Is(llm.ToolResult) && llm.EstimateTokens(*e.Message) > maxUnstubbedTokens
}

// stub returns the note that stands for a tool result in later requests.
func stub(e Entry) []llm.Block {
	return []llm.Block{llm.Text(fmt.Sprintf(`[Old result left out. %s {"id":%d} shows it again.]`, OpenResultTool, e.Seq))}
}

// Unstubbed returns the i-th entry's message at its full length. What a provider has rejected or refused stays out,
// since it would do so again.
func Unstubbed(entries []Entry, i int) llm.Message {
	m, trim := *entries[i].Message, indexTrims(entries).at(i)
	trim.Stubs, trim.ResultBytes = false, 0
	m.Content = trim.apply(m)
	return m
}
