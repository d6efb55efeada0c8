package modeltext

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"chela/internal/base/texts"
)

// xmlCall reads what follows <function=NAME> or <invoke name="NAME">: JSON, or parameters in tags.
func (p *parser) xmlCall(name string) bool {
	p.name = name
	if p.Skip(space); p.HasPrefix("{") {
		return p.withJSON(name)
	}
	var arguments literal
	for {
		p.Skip(space)
		t, _ := readTag(&p.Cursor)
		if endsCall(t) {
			return name != "" && p.add(name, "{"+arguments.String()+"}")
		}
		if !t.isParameter() || t.closing || t.value == "" {
			return false
		}
		value, ok := p.parameter()
		if !ok {
			return false
		}
		// Qwen puts a value on lines of its own.
		for _, end := range []string{"\r\n", "\n"} {
			if inner, ok := strings.CutPrefix(value, end); ok && !t.isText {
				value = strings.TrimSuffix(inner, end)
				break
			}
		}
		p.addParameter(&arguments, t.value, value, t.isText)
	}
}

func endsCall(t tag) bool { return t.closing && (t.isFunction() || t.wrapsCall()) }

// parameter reads a value and its closing tag. Values are not escaped, so a closing tag counts only
// if another parameter or the end of the call follows it.
func (p *parser) parameter() (value string, ok bool) {
	start := p.At
	for p.Until("<"); p.Rest() != ""; p.Until("<") {
		end := p.At
		c := texts.Lookahead(p.Rest(), maxMarker, true)
		t, _ := readTag(&c)
		p.At += max(c.At, 1)
		if !t.isParameter() {
			continue
		}
		if !t.closing && t.value != "" && (t.special || p.Text[end-1] == '\n') {
			return "", false // the closing tag is missing, and this value would swallow the next
		}
		c.Skip(space)
		if next, _ := readTag(&c); t.closing && (endsCall(next) || next.isParameter() && next.value != "") {
			return p.Text[start:end], true
		}
	}
	return "", false
}

// glmCall reads pairs of <arg_key> and <arg_value>.
func (p *parser) glmCall(name string) bool {
	between := func(open, end string) (string, bool) {
		p.Skip(space)
		if !p.Take(open) {
			return "", false
		}
		text, _, closed := strings.Cut(p.Rest(), end)
		p.At = min(p.At+len(text)+len(end), len(p.Text))
		return text, closed
	}
	var arguments literal
	for p.Skip(space); !p.HasPrefix("</tool_call>"); p.Skip(space) {
		key, hasKey := between("<arg_key>", "</arg_key>")
		value, hasValue := between("<arg_value>", "</arg_value>")
		if !hasKey || !hasValue {
			return false
		}
		p.addParameter(&arguments, strings.TrimSpace(key), value, false)
	}
	return p.add(name, "{"+arguments.String()+"}")
}

// addParameter gives a value the type that the tool's schema asks for. Where text is allowed it
// stays text, however much it looks like JSON.
func (p *parser) addParameter(arguments *literal, key, value string, isText bool) {
	if arguments.Len() > 0 {
		arguments.WriteByte(',')
	}
	arguments.text(key)
	arguments.WriteByte(':')
	if tool := findTool(p.tools, p.name); tool != nil && !isText {
		schema := gjson.GetBytes(tool.Schema, "properties."+gjson.Escape(key))
		kinds := slices.Concat(schema.Get("type").Array(), schema.Get("anyOf.#.type").Array(), schema.Get("oneOf.#.type").Array())
		if len(kinds) > 0 && !slices.ContainsFunc(kinds, func(kind gjson.Result) bool { return kind.Str == "string" }) {
			inner := parser{Cursor: texts.Cursor{Text: strings.TrimSpace(value)}}
			if typed, ok := inner.literal(); ok && inner.Rest() == "" {
				arguments.WriteString(typed)
				return
			}
		}
	}
	arguments.text(value)
}
