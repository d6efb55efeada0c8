package toolset

import (
	_ "embed" // the instructions
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"chela/internal/core/llm"
)

//go:embed inprompt.md
var inPrompt string

// InPrompt rewrites a request for a chat template that has no place for tools, and would drop them
// without a word. The tools are described in the prompt, and past calls and results become text in
// the shape that most small models were trained on.
func InPrompt(req llm.Request) llm.Request {
	if len(req.Tools) > 0 {
		specs := make([]string, len(req.Tools))
		for i, t := range req.Tools {
			specs[i] = fmt.Sprintf(`{"name":%q,"description":%s,"parameters":%s}`,
				t.Name, gjson.AppendJSONString(nil, t.Description), gjson.GetBytes(t.Schema, "@ugly").Raw)
		}
		section := strings.Replace(inPrompt, "{tools}", "["+strings.Join(specs, ",\n")+"]", 1)
		req.System, req.Tools = strings.TrimSpace(req.System+"\n\n"+section), nil
	}
	var messages []llm.Message
	for i, m := range req.Messages {
		switch {
		case m.Role == llm.ToolResult && i > 0 && req.Messages[i-1].Role == llm.ToolResult:
			last := &messages[len(messages)-1] // many templates refuse two user messages in a row
			last.Content = append(last.Content, resultAsText(m)...)
		case m.Role == llm.ToolResult:
			messages = append(messages, llm.Message{Role: llm.User, Content: resultAsText(m)})
		default:
			messages = append(messages, callsAsText(m))
		}
	}
	req.Messages = messages
	return req
}

func resultAsText(m llm.Message) []llm.Block {
	images := slices.DeleteFunc(slices.Clone(m.Content), func(b llm.Block) bool { return !b.IsImage() })
	// A result must not be able to close its own tag, and go on in the user's voice.
	text := strings.ReplaceAll(m.Text(), "</tool_response", "<\\/tool_response")
	return append([]llm.Block{llm.Text("<tool_response>\n" + text + "\n</tool_response>")}, images...)
}

func callsAsText(m llm.Message) llm.Message {
	var calls []string
	for _, call := range m.Calls() {
		calls = append(calls, fmt.Sprintf(`{"name": %q, "arguments": %s}`, call.Name, call.Arguments))
	}
	if len(calls) > 0 {
		m.Content = slices.DeleteFunc(slices.Clone(m.Content), func(b llm.Block) bool { return b.Type == llm.ToolCallBlock })
		m.Content = append(m.Content, llm.Text("<tool_call>["+strings.Join(calls, ", ")+"]</tool_call>"))
	}
	return m
}
