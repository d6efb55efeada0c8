package modeltext

import (
	"strings"

	"chela/internal/base/texts"
)

const space = " \t\r\n"

// tag is a marker in any model's spelling: <think>, </think>, <|im_end|>, <channel|>, [TOOL_CALLS],
// <function=read> or <｜DSML｜invoke name="read">.
type tag struct {
	name    string // in lower case, without its vendor's prefix
	closing bool
	special bool   // spelled in a way that only control tokens are, so it is not HTML or XML
	value   string // after "=", or of the attribute "name"
	isText  bool   // it has the attribute string="true"
}

// readTag reads the tag at the cursor. If there is none, the cursor stays where it was.
func readTag(c *texts.Cursor) (t tag, ok bool) {
	start := c.At
	switch {
	case c.Take("<"):
		t, ok = angleTag(c)
	case c.Take("[e~["): // how MiniMax ends a turn
		t, ok = tag{name: "eos", special: true}, true
	case c.Take("["):
		t, ok = bracketTag(c)
	case c.Take("◁"):
		t = tag{closing: c.Take("/"), name: "think", special: true}
		ok = c.Take("think▷")
	}
	if !ok {
		c.At = start
		return tag{}, false
	}
	return t, true
}

func angleTag(c *texts.Cursor) (t tag, ok bool) {
	const bars = "|｜"
	c.Take(" ")
	t.closing = c.Take("/")
	left := c.Skip(bars) != ""
	if left && c.Take("DSML") {
		c.Skip(bars + " ")
	}
	t.closing = c.Take("/") || t.closing
	t.special = c.Take("minimax:", "seed:", "mm:", "antml:") || left
	t.name = strings.ToLower(strings.ReplaceAll(c.While(func(r rune) bool { return isWord(r) || r == '▁' }), "▁", "_"))
	if t.name == "" {
		return t, false
	}
	if t.isFunction() || t.isParameter() {
		t.readAttributes(c)
	}
	right := c.Skip(bars) != ""
	if right && !left {
		t.closing, t.special = true, true // Gemma opens with <|x> and closes with <x|>
	}
	// A marker may have lost its last characters.
	return t, c.Take(">", " >") || (left || t.isReasoning() || t.name == "final") && c.AtLineEnd()
}

func (t *tag) readAttributes(c *texts.Cursor) {
	value := func() string {
		c.Skip(`"' `)
		defer c.Skip(`"'`)
		return strings.TrimSpace(c.Until("\"'<>{\n"))
	}
	if c.Take("=") {
		t.value, t.special = value(), true
	}
	for c.Take(" name=") {
		t.value = value()
	}
	if c.Take(" string=") {
		t.isText = value() == "true"
	}
}

// bracketTag reads the markers of Mistral and LM Studio, which are always in capitals.
func bracketTag(c *texts.Cursor) (t tag, ok bool) {
	t.closing, t.special = c.Take("/"), true
	start := c.At
	if !c.Take("TOOL_CALLS]", "TOOL_CALL]", "TOOL_RESULTS]", "TOOL_REQUEST]", "END_TOOL_REQUEST]", "ARGS]", "CALL_ID]", "THINK]", "INST]") {
		return t, false
	}
	word := c.Text[start : c.At-1]
	t.name = strings.ToLower(word)
	return t, word == strings.ToUpper(word)
}

func isWord(r rune) bool {
	return r == '_' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z'
}

func (t tag) isFunction() bool { return t.name == "function" || t.name == "invoke" }

func (t tag) isParameter() bool { return t.name == "parameter" || t.name == "param" }

func (t tag) isReasoning() bool {
	return t.name == "think" || t.name == "thinking" || t.name == "thought"
}

// isUnused recognises Gemma's spare tokens, such as <unused24>.
func (t tag) isUnused() bool {
	number, ok := strings.CutPrefix(t.name, "unused")
	return ok && number != "" && strings.Trim(number, "0123456789") == ""
}

// wrapsCall reports whether the tag, in its opening form, comes before a tool call.
func (t tag) wrapsCall() bool {
	switch t.name {
	case "tool_call", "tool_calls", "toolcall", "function_call", "function_calls", "tool_use", "start_function_call":
		return true
	case "tool_calls_begin", "tool_call_begin", "tool_calls_section_begin", "tool_call_start", "tool_request",
		"python_tag", "python_start", "start_action":
		return t.special
	}
	return false
}

// mayWrapCall reports whether the tag is one that models put around a call, and that has other uses too.
func (t tag) mayWrapCall() bool {
	return t.name == "tools" || t.name == "tool" || t.name == "tool_code" || t.name == "json"
}

// startsResult reports whether a tool's result would follow. In a reply, the model has made it up.
func (t tag) startsResult() bool {
	switch t.name {
	case "tool_response", "tool_result", "tool_results", "function_results", "tool_outputs_begin", "start_function_response":
		return !t.closing
	}
	return false
}

func (t tag) endsTurn() bool {
	switch t.name {
	case "end_of_turn", "eos", "end_of_utterance":
		return true
	case "turn":
		return t.special && t.closing
	case "im_end", "eot_id", "eom_id", "eot", "end", "endoftext", "end_of_text", "end_of_sentence", "return", "end_of_turn_token":
		return t.special
	}
	return false
}
