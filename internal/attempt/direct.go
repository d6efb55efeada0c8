package attempt

import (
	"context"
	"errors"

	"chela/internal/llm"
	"chela/internal/tool"
	"chela/internal/work"
)

// direct stands in for a model where the sender named the tool call themselves. The call so gets
// the same policy, log and recovery as any other.
type direct struct{ call tool.Call }

func (d direct) Complete(_ context.Context, messages []llm.Message, onDelta func(llm.Delta)) (llm.Message, error) {
	switch last := messages[len(messages)-1]; {
	case last.Role != llm.ToolResult:
		call := llm.Block{Type: llm.ToolCallBlock, ID: "direct", Name: d.call.Name, Arguments: d.call.Arguments}
		return llm.Message{Role: llm.Assistant, Content: []llm.Block{call}, StopReason: llm.StopToolUse}, nil
	case last.IsError:
		return llm.Message{}, &work.Error{Cause: work.CauseTool, Err: errors.New(last.Text())}
	default:
		onDelta(llm.Delta{Text: last.Text()})
		return llm.Message{Role: llm.Assistant, Content: []llm.Block{llm.Text(last.Text())}, StopReason: llm.StopEnd}, nil
	}
}
