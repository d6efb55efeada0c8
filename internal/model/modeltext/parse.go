package modeltext

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"chela/internal/base/texts"
	"chela/internal/core/llm"
)

// parser reads tool calls in the shapes that models are trained to write. It never completes a
// call that was cut off: a write with half of its content would destroy a file.
type parser struct {
	texts.Cursor
	tools []llm.ToolSpec

	calls    []Call
	name     string // of the last call that was begun
	isData   bool   // the text is valid JSON but not a call
	informal bool   // a call began in one of the informal formats
}

// readAll reads calls and the markers around them, and stops before any other text. It reports whether it found at
// least one call and none was malformed.
func (p *parser) readAll() bool {
	expected := true // a call must come next
	for {
		end := p.At
		p.Skip(space + ",;")
		start := p.At
		if name := harmonyRecipient(&p.Cursor); name != "" {
			if !p.withJSON(name) {
				return false
			}
			expected = false
			continue
		}
		p.At = start
		if head, ok := readInformalCall(&p.Cursor, p.tools); ok {
			if p.informal = true; !p.withJSON(head.name) || !p.close(head) {
				return false
			}
			expected = false
			continue
		}
		switch t, isTag := readTag(&p.Cursor); {
		case t.isFunction() && !t.closing:
			if !p.xmlCall(t.value) {
				return false
			}
			expected = false
		case t.startsResult(), (t.endsTurn() || t.name == "call" || t.name == "observation") && !expected && !p.nextIsCall():
			p.At = len(p.Text) // the model should have stopped here
			return !expected
		case t.wrapsCall(), t.mayWrapCall():
			expected = !t.closing || len(p.calls) == 0
		case isTag && (t.special && !t.isReasoning() || t.endsTurn() || t.isFunction() || t.name == "end_function_call" || t.name == "s"):
		case p.Take("```"):
			p.While(isWord)
		default:
			p.At = start
			if count := len(p.calls); (expected || p.HasPrefix("{")) && p.call() {
				expected = false
			} else {
				p.At, p.calls = end, p.calls[:count]
				return !expected
			}
		}
	}
}

// close reads the end of an informal call. A closing bracket is required, but a closing tag is optional because
// models often leave it out.
func (p *parser) close(head informalCall) bool {
	end := p.At
	if p.Skip(space); head.closer != "" && p.Take(head.closer) {
		return true
	}
	p.At = end
	return len(head.closer) != 1
}

// nextIsCall reports whether another call comes next.
func (p *parser) nextIsCall() bool {
	c := p.Cursor
	c.Skip(space)
	start := c.At
	if t, _ := readTag(&c); t.wrapsCall() && !t.closing {
		return true
	}
	c.At = start
	return harmonyRecipient(&c) != ""
}

// harmonyRecipient reads a header of gpt-oss, and returns the tool that it is addressed to, if any.
func harmonyRecipient(c *texts.Cursor) (name string) {
	if !c.HasPrefix("<|start|>", "<|channel|>", "to=functions.", "commentary to=functions.", "assistantcommentary to=") {
		return ""
	}
	for !c.Take("<|message|>") {
		if c.Take("to=") {
			name = c.While(isNameRune)
		} else if !c.Take("<|start|>", "<|channel|>", "<|constrain|>", "assistant", "commentary", "analysis", "json", "code", " ") {
			break
		}
	}
	return name
}

func isNameRune(r rune) bool { return isWord(r) || r == '.' || r == '-' }

// call reads JSON, a list of Python calls, or a name with its arguments.
func (p *parser) call() bool {
	p.Take("functools")
	start := p.At
	list := p.Take("[")
	p.Skip(space)
	switch {
	case p.HasPrefix("{"):
		p.At = start
		return p.jsonCalls()
	case !list:
		return p.namedCall()
	}
	for !p.Take("]") {
		if !p.namedCall() {
			return false
		}
		p.Skip(space + ",")
	}
	return len(p.calls) > 0
}

func nameKeys() []string { return []string{"name", "tool", "tool_name", "function", "function_name"} }

func argumentKeys() []string {
	return []string{"arguments", "parameters", "args", "params", "input", "tool_input", "tool_args", "function_args"}
}

func (p *parser) jsonCalls() bool {
	start := p.At
	value, ok := p.literal()
	if !ok {
		head := texts.Cursor{Text: p.Text[start:]}
		if head.Skip(space + `[{"'`); head.Take("name") {
			head.Skip(space + `"':`)
			p.name = head.While(isNameRune)
		}
		return false
	}
	p.isData = !p.addJSON(gjson.Parse(value))
	return !p.isData
}

// addJSON takes a call, a list of calls, or either inside the envelope of some API.
func (p *parser) addJSON(value gjson.Result) bool {
	if value.IsArray() {
		items := value.Array()
		return len(items) > 0 && !slices.ContainsFunc(items, func(item gjson.Result) bool { return !p.addJSON(item) })
	}
	var name string
	var inner gjson.Result
	arguments, known := "{}", value.IsObject()
	for key, field := range value.ForEach {
		switch {
		case field.Type == gjson.JSON && slices.Contains([]string{"function", "function_call", "tool_call", "tool_calls"}, key.Str):
			inner = field
		case slices.Contains(nameKeys(), key.Str):
			name = field.Str
		case slices.Contains(argumentKeys(), key.Str):
			arguments = cmp.Or(field.String(), "{}") // an object, or one in a string
		case !slices.Contains([]string{"type", "id", "index", "tool_call_id"}, key.Str):
			known = false
		}
	}
	p.name = cmp.Or(name, p.name)
	if known && inner.Exists() {
		return p.addJSON(inner)
	}
	return known && name != "" && p.add(name, arguments)
}

// namedCall reads the shapes that put the name first: Mistral's, DeepSeek's, Kimi's, GLM's, Gemma's and Python's.
func (p *parser) namedCall() bool {
	p.Take("call:", "function<｜tool▁sep｜>", "function<|tool_sep|>")
	printed := p.Take("print(") // as Gemini and Gemma write it
	name := p.While(isNameRune)
	if name == "" {
		return false
	}
	if p.name = name; p.Take(":") { // Kimi numbers its calls
		p.While(isWord)
	}
	if p.Take("[CALL_ID]") {
		p.While(isWord)
	}
	p.Skip(space)
	switch {
	case p.Take("("):
		var arguments literal
		return arguments.fields(&p.Cursor, ")", 0) && (!printed || p.Take(")")) && p.add(name, arguments.String())
	case p.HasPrefix("<arg_key>", "</tool_call>"):
		return p.glmCall(name)
	}
	readTag(&p.Cursor) // a separator, such as [ARGS]
	return p.withJSON(name)
}

// withJSON reads the arguments of a call whose name is known.
func (p *parser) withJSON(name string) bool {
	p.name = name
	p.Skip(space)
	p.Take("```json", "```")
	arguments, ok := p.literal()
	return ok && p.add(name, arguments)
}

func (p *parser) add(name, arguments string) bool {
	if tool := findTool(p.tools, name); tool != nil {
		name = tool.Name
	}
	p.calls = append(p.calls, Call{Name: name, Arguments: arguments})
	return strings.HasPrefix(strings.TrimSpace(arguments), "{")
}

// findTool finds a tool by its name, also in lower case, after a namespace such as "functions." or before Llama's ".call".
func findTool(tools []llm.ToolSpec, name string) *llm.ToolSpec {
	for _, plain := range []string{
		name, strings.TrimPrefix(name, "functions."), strings.TrimPrefix(name, "default_api."), strings.TrimPrefix(name, "tools."),
		strings.TrimSuffix(name, ".call"), strings.ToLower(name),
	} {
		if i := slices.IndexFunc(tools, func(t llm.ToolSpec) bool { return t.Name == plain }); i >= 0 {
			return &tools[i]
		}
	}
	return nil
}

// namesOnlyTools reports whether untagged text is clearly meant as calls to offered tools, even if
// they are malformed.
func (p *parser) namesOnlyTools(whole bool) bool {
	if whole {
		return !slices.ContainsFunc(p.calls, func(c Call) bool { return findTool(p.tools, c.Name) == nil })
	}
	return p.informal || !p.isData && findTool(p.tools, p.name) != nil && containsAny(texts.Head(p.Text, maxMarker), `"arguments"`, `"parameters"`)
}
