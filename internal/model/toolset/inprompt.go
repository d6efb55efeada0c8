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

// InPrompt rewrites a request for a chat template that has no place for tools and would silently drop them. It
// describes the tools in the system prompt, and turns past calls and results into text in the format that most
// small models were trained on.
func InPrompt(req llm.Request) llm.Request {
	var messages []llm.Message
	if len(req.Tools) > 0 {
		messages = example(req.Tools)
		specs := make([]string, len(req.Tools))
		for i, t := range req.Tools {
			specs[i] = fmt.Sprintf(`{"name":%q,"description":%s,"parameters":%s}`,
				t.Name, gjson.AppendJSONString(nil, t.Description), gjson.GetBytes(t.Schema, "@ugly").Raw)
		}
		section := strings.Replace(inPrompt, "{tools}", "["+strings.Join(specs, ",\n")+"]", 1)
		req.System, req.Tools = strings.TrimSpace(req.System+"\n\n"+section), nil
	}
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

// example returns the turns that go before the conversation. Given only instructions, a small model
// answers every message with a call, even a greeting. It does follow turns that it sees as its own.
func example(tools []llm.ToolSpec) []llm.Message {
	reply := func(text string) llm.Message {
		return llm.Message{Role: llm.Assistant, Content: []llm.Block{llm.Text(text)}}
	}
	// The label stands where real messages have their time, which the model would otherwise repeat.
	plain := []llm.Message{llm.UserText("[Example] Hello! Who wrote Hamlet?"), reply("Hello! Shakespeare wrote it.")}
	if !slices.ContainsFunc(tools, func(t llm.ToolSpec) bool { return t.Name == "read" }) {
		return plain
	}
	return append([]llm.Message{
		llm.UserText("[Example] What is in example.txt?"),
		reply(`<tool_call>[{"name": "read", "arguments": {"path": "example.txt"}}]</tool_call>`),
		llm.UserText("<tool_response>\nBuy milk.\n</tool_response>"),
		reply("It says to buy milk."),
	}, plain...)
}

func resultAsText(m llm.Message) []llm.Block {
	images := slices.DeleteFunc(slices.Clone(m.Content), func(b llm.Block) bool { return !b.IsImage() })
	// A result must not be able to close its own tag and continue as if it were the user.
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
