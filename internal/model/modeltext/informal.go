package modeltext

import (
	"slices"

	"github.com/tidwall/gjson"

	"chela/internal/base/texts"
	"chela/internal/core/llm"
)

// informalCall is the start of a call that has no control tokens, in a format that models learn from agent
// frameworks or invent. It is recognised only if it names an offered tool.
type informalCall struct {
	name   string
	closer string // what follows the arguments
}

// readInformalCall reads an informal call up to its arguments. If there is none, the cursor does not move.
func readInformalCall(c *texts.Cursor, tools []llm.ToolSpec) (informalCall, bool) {
	start, read := c.At, readNameCall
	switch {
	case c.Take("Action:"):
		read = readActionCall
	case c.Take("["):
		read = readBracketCall
	case c.Take("<"):
		read = readAngleCall
	case c.Take("{"):
		read = readObjectCall
	}
	head, ok := read(c, tools)
	if !ok {
		c.At = start
	}
	return head, ok
}

// readActionCall reads ReAct's "Action: read" and "Action Input:".
func readActionCall(c *texts.Cursor, tools []llm.ToolSpec) (informalCall, bool) {
	c.Skip(" ")
	tool, ok := takeTool(c, tools)
	return informalCall{name: tool.Name}, ok && c.Skip(space) != "" && c.Take("Action Input:")
}

// readBracketCall reads "[read]", "[tool:read]" and "[Tool Call: read (ID: 1)] Arguments:".
func readBracketCall(c *texts.Cursor, tools []llm.ToolSpec) (informalCall, bool) {
	labelled := c.Take("tool:", "tool call:", "tool_call:")
	c.Skip(" ")
	tool, ok := takeTool(c, tools)
	if ok && c.Take(" (ID:") {
		c.Until("]\n")
	}
	if !ok || !c.Take("]") {
		return informalCall{}, false
	}
	c.Skip(space)
	c.Take("Arguments:")
	c.Skip(space)
	return informalCall{name: tool.Name}, labelled && c.HasPrefix("{") || nextIsArguments(c, tool)
}

// readAngleCall reads `<tool_call name="read">`, `<function=read {` and a tag that is named after the tool.
func readAngleCall(c *texts.Cursor, tools []llm.ToolSpec) (informalCall, bool) {
	switch {
	case c.Take(`tool_call name="`, `tool_use name="`, `function_call name="`, `tool name="`):
		tool, ok := takeTool(c, tools)
		return informalCall{tool.Name, "</tool>"}, ok && c.Take(`">`)
	case c.Take("function="):
		tool, ok := takeTool(c, tools)
		c.Skip(" ")
		return informalCall{name: tool.Name}, ok && c.HasPrefix("{")
	}
	tool, ok := takeTool(c, tools)
	if !ok {
		return informalCall{}, false
	}
	head := informalCall{tool.Name, "</" + tool.Name + ">"}
	if c.Take(" ") {
		return head, takeParameter(c, tool) && c.Take("=")
	}
	ok = c.Take(">")
	c.Skip(space)
	return head, ok && (nextIsArguments(c, tool) || c.Take("<") && takeParameter(c, tool) && c.Take(">"))
}

// readObjectCall reads `{"read":`, LangChain's `{"action": "read", "action_input":`, and a name with the arguments beside it.
func readObjectCall(c *texts.Cursor, tools []llm.ToolSpec) (informalCall, bool) {
	c.Skip(space)
	if !c.Take(`"`) {
		return informalCall{}, false
	}
	keyed := c.Take(`action"`, `name"`, `tool"`)
	if keyed {
		c.Skip(space + `:"`)
	}
	tool, ok := takeTool(c, tools)
	if !ok || !c.Take(`"`) {
		return informalCall{}, false
	}
	head := informalCall{tool.Name, "}"}
	if c.Skip(space + ":,"); !keyed {
		return head, nextIsArguments(c, tool)
	}
	if c.Take(`"action_input":`) {
		return head, true
	}
	at := c.At
	defer func() { c.At = at }() // this leaves the cursor at a key and not at an object, so the model is asked to resend the call
	return head, c.Take(`"`) && !c.HasPrefix(append(argumentKeys(), "description")...) && takeParameter(c, tool)
}

// readNameCall reads a tool's name that stands straight before its arguments, or before them in brackets.
func readNameCall(c *texts.Cursor, tools []llm.ToolSpec) (head informalCall, ok bool) {
	c.Take("call:", "functions.")
	tool, ok := takeTool(c, tools)
	if head.name = tool.Name; !ok {
		return head, false
	}
	if c.Take("(") {
		head.closer = ")"
	}
	c.Skip(space)
	return head, nextIsArguments(c, tool)
}

// takeTool reads the name of an offered tool. It stops as soon as no name can match, so other words
// stream without delay.
func takeTool(c *texts.Cursor, tools []llm.ToolSpec) (llm.ToolSpec, bool) {
	start := c.At
	for _, tool := range tools {
		if c.Take(tool.Name) && !isNameRune(c.Peek()) {
			return tool, true
		}
		c.At = start
	}
	return llm.ToolSpec{}, false
}

func takeParameter(c *texts.Cursor, tool llm.ToolSpec) bool {
	name := c.While(isNameRune)
	return slices.ContainsFunc(gjson.GetBytes(tool.Schema, "properties.@keys").Array(), func(key gjson.Result) bool { return key.Str == name })
}

// nextIsArguments reports whether an object comes next that starts with one of the tool's parameters.
func nextIsArguments(c *texts.Cursor, tool llm.ToolSpec) bool {
	defer func(at int) { c.At = at }(c.At)
	if !c.Take("{") {
		return false
	}
	c.Skip(space + `"'`)
	if !takeParameter(c, tool) {
		return false
	}
	c.Skip(`"' `)
	return c.Take(":")
}
