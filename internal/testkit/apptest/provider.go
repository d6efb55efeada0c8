package apptest

import (
	"cmp"
	"context"
	"encoding/json"

	"chela/internal/core/llm"
)

// Provider is a model in memory, for tests that run under synctest. It need only give a reply's
// content, as Text and Call do.
type Provider func(ctx context.Context, req llm.Request) (llm.Message, error)

// Stream implements llm.Provider. A reply with no usage counts as 100 tokens in and 10 out.
func (p Provider) Stream(ctx context.Context, req llm.Request, onDelta func(llm.Delta)) (llm.Message, error) {
	m, err := p(ctx, req)
	if err != nil {
		return llm.Message{}, err
	}
	onDelta(llm.Delta{Text: m.Text()})
	if m.Usage == (llm.Usage{}) {
		m.Usage = llm.Usage{Input: 100, Output: 10}
	}
	m.Role, m.API, m.Provider, m.Model = llm.Assistant, req.Model.API, req.Model.Provider, req.Model.ID
	m.Usage, m.StopReason = m.Usage.Priced(req.Model.Price), cmp.Or(m.StopReason, llm.StopEnd)
	if len(m.Calls()) > 0 {
		m.StopReason = llm.StopToolUse
	}
	return m, nil
}

// Text returns a model's reply that holds only text.
func Text(text string) llm.Message {
	return llm.Message{Role: llm.Assistant, Content: []llm.Block{llm.Text(text)}}
}

// Call is a model's reply that calls one tool. The call's id is "call1".
func Call(tool, arguments string) llm.Message {
	return llm.Message{Role: llm.Assistant, Content: []llm.Block{{Type: llm.ToolCallBlock, ID: "call1", Name: tool, Arguments: json.RawMessage(arguments)}}}
}
