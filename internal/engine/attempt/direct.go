package attempt

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/tidwall/gjson"

	"chela/internal/core/llm"
	"chela/internal/core/tool"
	"chela/internal/core/work"
)

// directModel takes the place of a model when the input names the tool call to make. That way the call gets the same
// policy, transcript and crash recovery as any other.
type directModel struct{ call tool.Call }

// newDirectModel drops the arguments that name the chat command that the call came from, unless the tool declares
// them.
func newDirectModel(call tool.Call, specs []llm.ToolSpec) directModel {
	var arguments map[string]json.RawMessage
	i := slices.IndexFunc(specs, func(t llm.ToolSpec) bool { return t.Name == call.Name })
	if i < 0 || json.Unmarshal(call.Arguments, &arguments) != nil || arguments == nil {
		return directModel{call}
	}
	for _, name := range []string{"commandName", "skillName"} {
		if !gjson.GetBytes(specs[i].Schema, "properties."+name).Exists() {
			delete(arguments, name)
		}
	}
	call.Arguments, _ = json.Marshal(arguments) // they were JSON
	return directModel{call}
}

func (d directModel) Complete(_ context.Context, messages []llm.Message, onDelta func(llm.Delta)) (llm.Message, error) {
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

// givenAnswer takes the place of a model when the input brings its own reply.
type givenAnswer string

func (g givenAnswer) Complete(_ context.Context, _ []llm.Message, onDelta func(llm.Delta)) (llm.Message, error) {
	onDelta(llm.Delta{Text: string(g)})
	return llm.Message{Role: llm.Assistant, Content: []llm.Block{llm.Text(string(g))}, StopReason: llm.StopEnd}, nil
}
