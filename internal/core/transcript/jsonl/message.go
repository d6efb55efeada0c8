package jsonl

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"chela/internal/base/texts"
	"chela/internal/core/llm"
	"chela/internal/core/transcript"
)

type openCall struct {
	id, name string
	line     int
}

func roleOf(l line) llm.Role {
	for _, role := range []llm.Role{llm.User, llm.Assistant, llm.ToolResult} {
		if strings.EqualFold(l.Get("message.role").Str, string(role)) {
			return role
		}
	}
	return ""
}

// readMessage reads each field separately, so that one malformed field does not lose the whole message.
func (r *reader) readMessage(l line, e *transcript.Entry) bool {
	field := l.Get("message").Map()
	m := llm.Message{
		Role: roleOf(l), Content: r.readBlocks(l.number, field["content"]), Timestamp: field["timestamp"].Int(),
		Preamble: field["preamble"].Str, Synthetic: field["synthetic"].Bool(), Untrusted: texts.Line(field["untrusted"].Str, 200),
		API: field["api"].Str, Provider: field["provider"].Str, Model: field["model"].Str, StopReason: llm.StopReason(field["stopReason"].Str),
		ToolCallID: field["toolCallId"].Str, ToolName: field["toolName"].Str, IsError: field["isError"].Bool(),
		CallStatus: llm.CallStatus(field["callStatus"].Str),
	}
	_ = json.Unmarshal([]byte(field["usage"].Raw), &m.Usage) // what fits is kept
	if details := field["details"]; details.IsObject() {
		m.Details = json.RawMessage(details.Raw)
	}
	if name := field["__openclaw"].Get("senderName").Str; name != "" && m.Role == llm.User && m.Preamble == "" {
		m.Preamble = fmt.Sprintf("[From %q]", texts.Line(name, 80)) // otherwise the speakers in a group could not be told apart
	}
	e.Message = &m

	switch m.Role {
	case llm.ToolResult:
		if !r.unanswered[m.ToolCallID] {
			r.repair(l.number, "dropped an orphan tool result, which answers no call (%s)", m.ToolCallID)
			return false
		}
		delete(r.unanswered, m.ToolCallID)
	case llm.Assistant:
		if m.Provider != transcript.NoticeProvider { // a notice is never replayed, so it ends no step
			r.closeCalls()
			r.openCalls(l.number, &m)
		}
	case llm.User: // a tool result may still follow; transcript.Messages moves it next to its call
		if len(m.Content) == 0 {
			r.repair(l.number, "kept a user message that has no content; the model will not see it")
		}
	}
	return true
}

func (r *reader) openCalls(number int, m *llm.Message) {
	broken := m.StopReason == llm.StopAborted || m.StopReason == llm.StopError
	m.Content = slices.DeleteFunc(m.Content, func(b llm.Block) bool {
		if b.Type != llm.ToolCallBlock {
			return false
		}
		if broken || b.ID == "" || b.Name == "" || r.unanswered[b.ID] {
			r.repair(number, "dropped a tool call that was never completed (%s)", cmp.Or(b.Name, b.ID, "no name"))
			return true
		}
		r.unanswered[b.ID], r.open = true, append(r.open, openCall{id: b.ID, name: b.Name, line: number})
		return false
	})
}

func (r *reader) closeCalls() {
	for _, call := range r.open {
		if !r.unanswered[call.id] {
			continue
		}
		delete(r.unanswered, call.id)
		r.repair(call.line, "added an \"interrupted\" result for a call that had none (%s)", call.name)
		e := transcript.Of(transcript.Failure(call.id, call.name, transcript.Interrupted))
		e.Time = r.last.Time
		e.Message.Timestamp = e.Time.UnixMilli()
		r.append(e)
	}
	r.open = nil
}

// readBlocks takes content as a list of blocks, or as the plain string that newer files have.
func (r *reader) readBlocks(number int, content gjson.Result) (blocks []llm.Block) {
	for _, raw := range content.Array() {
		if raw.Type == gjson.String {
			blocks = append(blocks, llm.Text(raw.Str))
			continue
		}
		var b llm.Block
		_ = json.Unmarshal([]byte(raw.Raw), &b) // what fits is kept
		switch b.Type {
		case llm.TextBlock, llm.ThinkingBlock:
		case llm.ToolCallBlock:
			b.Arguments = r.readArguments(number, raw.Get("arguments"))
		case llm.ImageBlock:
			b = r.readImage(number, b)
		default:
			r.repair(number, "dropped content of the unknown type %q", b.Type)
			continue
		}
		blocks = append(blocks, b)
	}
	return blocks
}

func (r *reader) readArguments(number int, arguments gjson.Result) json.RawMessage {
	text := strings.TrimSpace(arguments.String()) // an object's own text, or a string that holds one
	switch {
	case text == "":
	case isObject(text):
		return json.RawMessage(text)
	default:
		r.repair(number, "replaced a tool call's arguments, which were not a JSON object, with {}")
	}
	return json.RawMessage("{}")
}

// readImage converts a picture or replaces it with a note, since a provider would refuse every later request that held
// a bad one.
func (r *reader) readImage(number int, b llm.Block) llm.Block {
	data, err := base64.StdEncoding.DecodeString(b.Data)
	if err == nil {
		b, err = r.convert(data)
	}
	if err != nil {
		r.repair(number, "replaced an image that cannot be used with a note: %v", err)
		return llm.Text("[An image was here. It could not be read.]")
	}
	return b
}
