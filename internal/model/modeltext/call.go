package modeltext

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"chela/internal/base/texts"
	"chela/internal/core/llm"
)

// Call is a tool call that the model wrote as text.
type Call struct {
	Name      string
	Arguments string // a JSON object
	// Problem tells the model why the call is not run, and how to send it again.
	Problem string
}

const (
	problemUnreadable = "This tool call was written as text, and was cut off or not well formed, so it was not run. Send it again, complete, with nothing after it. " +
		`If you can only write it as text, write <tool_call>{"name": "TOOL", "arguments": {...}}</tool_call>.`
	problemAmongText = "This tool call was written among other text, so it was not run. To run it, send the call alone and wait for its result. To show it as an example, put it in a code block and explain it afterwards."
)

// callStart recognises the start of what may be a call.
func (s *Splitter) callStart(c *texts.Cursor) marker {
	if s.inReasoning || s.quotesCalls || s.pos.InCode() {
		return notMarker
	}
	if (s.pos.Last == 0 || c.HasPrefix("<")) && harmonyRecipient(c) != "" {
		return startCall
	}
	if c.At = 0; s.pos.Last == 0 && !s.quotesJSON && len(s.Tools) > 0 {
		if _, ok := readInformalCall(c, s.Tools); ok || s.startsFencedCall(c) {
			return startBareCall
		}
	}
	c.At = 0
	t, isTag := readTag(c)
	switch {
	case t.closing:
	case t.isFunction() && t.value != "" && (t.special || findTool(s.Tools, t.value) != nil):
		return startCall
	case t.wrapsCall():
		if at := c.At; s.pos.AtSentenceStart() {
			if c.Skip(space); c.Take("[]") { // SmolLM's way to call nothing
				return token
			}
			c.At = at
		}
		gap := c.Skip(" \t") != ""
		if next := c.Peek(); next < 0 || strings.ContainsRune("{[<\r\n", next) || !gap && isWord(next) {
			return startCall
		}
	case s.quotesJSON || len(s.Tools) == 0:
	case s.pos.Last != 0:
		if !isTag && (s.pos.AtSentenceStart() || s.pos.Last == ':') && c.HasPrefix("{") && s.startsBareCall(c) {
			return startBareCall
		}
	case !isTag && c.Take("```tool_code", "```tool_call"):
		return startCall
	case (!isTag || t.mayWrapCall()) && s.startsBareCall(c):
		return startBareCall
	}
	return notMarker
}

// startsFencedCall recognises a call in tags that is put in a code block, as coding models do.
func (s *Splitter) startsFencedCall(c *texts.Cursor) bool {
	if !c.Take("```xml", "```") {
		return false
	}
	c.Skip(space)
	t, _ := readTag(c)
	return !t.closing && (t.wrapsCall() || t.isFunction() && findTool(s.Tools, t.value) != nil) && s.userWantsAction()
}

// userWantsAction reports whether the user's last message gives no sign of wanting to be shown a call.
func (s *Splitter) userWantsAction() bool {
	for _, m := range slices.Backward(s.History) {
		if m.Role == llm.User && !m.Synthetic {
			return !containsAny(strings.ToLower(m.Text()), "example", "look like", "looks like", " format", "syntax", " json", " xml",
				"tool call", "tool_call", "function call", "例", "格式")
		}
	}
	return false
}

// startsBareCall reports whether an untagged call may start here. It reads far enough to rule out ordinary JSON
// and code, so that those keep streaming.
func (s *Splitter) startsBareCall(c *texts.Cursor) bool {
	if c.At == 0 && strings.ContainsRune(space, c.Peek()) {
		return false
	}
	fenced := c.Take("```")
	if fenced {
		c.Take("json")
	}
	if c.At > 0 {
		c.Skip(space)
	}
	if c.Take("[", "functools[") {
		c.Skip(space)
	}
	if !c.Take("{") {
		return !fenced && !s.hasAnswer && slices.ContainsFunc(s.Tools, func(t llm.ToolSpec) bool {
			at := c.At
			defer func() { c.At = at }()
			return c.Take(t.Name) && c.Take("(")
		})
	}
	c.Skip(space + `"'`)
	key := c.While(isWord)
	c.Skip(space + `"':`)
	switch {
	case slices.Contains(nameKeys(), key):
		return c.Peek() == '{' || findTool(s.Tools, c.While(isNameRune)) != nil
	case key == "type" || key == "id":
		return c.Take("function", "tool_use", "call")
	}
	return key == "tool_calls" || key == "tool_call" || key == "function_call" || slices.Contains(argumentKeys(), key)
}

// takeCalls parses the calls at the start of text, which runs to the end of the block, and emits them as calls or
// as quoted text. It returns the number of bytes consumed.
func (s *Splitter) takeCalls(text string, tagged bool) int {
	p := parser{Cursor: texts.Cursor{Text: text}, tools: s.Tools}
	whole := p.readAll()
	source, tail := text[:p.At], text[p.At:]
	if !whole {
		source, tail = "", ""
	}
	action := s.classifyCall(tagged, tail)
	if action == run && strings.HasPrefix(text, "```") && strings.HasPrefix(strings.TrimLeft(text, "`xml"+space), "<") {
		action = askAgain // tags in a code block are as likely to be an example
	}
	switch {
	case !tagged && !p.namesOnlyTools(whole), whole && s.isCopied(source):
		action = quote
	case !s.reasoningResolved && strings.Contains(text[p.At:], "</think>"): // the call was a draft inside the model's reasoning
		action = quote
	}
	if action == quote {
		s.quotesJSON, s.quotesCalls = true, tagged
		s.emit(source)
		return len(source)
	}
	s.flushOutput()
	switch {
	case len(s.Tools) == 0:
	case !whole:
		s.Call(Call{Name: p.name, Problem: problemUnreadable})
	case action == askAgain:
		s.Call(Call{Name: p.calls[0].Name, Problem: problemAmongText})
	default:
		for _, call := range p.calls {
			s.Call(call)
		}
	}
	return len(text)
}

// callAction is what to do with a call written as text: show it as text, ask the model to send it
// again, or run it.
type callAction int

const (
	quote callAction = iota
	askAgain
	run
)

// classifyCall decides from the surrounding words whether the model intends to make a call. If that is
// unclear, the model is asked again, because running an example is dangerous and merely showing a real
// call leaves the work undone.
func (s *Splitter) classifyCall(tagged bool, tail string) callAction {
	before := strings.ToLower(strings.TrimSpace(s.precedingText()))
	before = before[strings.LastIndexByte(before, '\n')+1:]
	after := strings.ToLower(texts.Head(strings.TrimSpace(tail), maxContext))
	next, _ := utf8.DecodeRuneInString(strings.TrimLeft(tail, " \t"))

	intends := containsAny(before, "let me ", "let's ", "i'll ", "i’ll ", "i will ", "i need to ", "i'm going to ", "i am going to ", "我来", "让我", "我将")
	example := containsAny(before+"\n"+after, "example", "e.g.", "for instance", "like this", "like so", "look like", "looks like", "such as",
		"syntax", "format", "would", "says", "reads:", "contains", "quot", "show you", "is how", "例", "格式")
	introduced := strings.HasSuffix(strings.TrimRight(before, "*"), ":") || strings.HasSuffix(before, "：")
	midSentence := !s.pos.AtSentenceStart() && (!introduced || after != "")
	switch {
	case !s.hasAnswer && after == "":
		return run
	case after != "" && (unicode.IsLower(next) || unicode.IsPunct(next)), s.pos.AfterListMarker(), s.lineHasMention:
		return quote
	case intends && tagged && !example && !midSentence && after == "":
		return run
	case intends && (tagged || !example), !tagged && !example && after == "" && s.userWantsAction():
		return askAgain
	case !tagged, midSentence && (s.pos.Spaced || after != ""), example && (introduced || after != ""), introduced && after != "":
		return quote
	case example, introduced, midSentence, after != "":
		return askAgain
	}
	return run
}

func containsAny(text string, fragments ...string) bool {
	return slices.ContainsFunc(fragments, func(f string) bool { return strings.Contains(text, f) })
}

// isCopied reports whether a call's text appears in a user message or a tool result. A model that repeats a file
// or a web page must not run the calls that its author put there.
func (s *Splitter) isCopied(source string) bool {
	removeSpace := func(text string) string {
		return strings.Map(func(r rune) rune {
			if unicode.IsSpace(r) {
				return -1
			}
			return r
		}, text)
	}
	source = removeSpace(source)
	source = strings.TrimSuffix(strings.TrimPrefix(strings.TrimPrefix(source, "```"), "json"), "```")
	if at := strings.LastIndexByte(source, '<'); at > 0 {
		if t, _ := readTag(&texts.Cursor{Text: source[at:]}); t.endsTurn() {
			source = source[:at]
		}
	}
	return slices.ContainsFunc(s.History, func(m llm.Message) bool {
		return m.Role != llm.Assistant && strings.Contains(removeSpace(m.Text()), source)
	})
}
