package openai

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/tidwall/gjson"

	"chela/internal/core/llm"
)

// A thinking block's signature records how the reasoning arrived, so that it can be sent back the same way. It is
// either the name of one of these fields, or OpenRouter's reasoning_details as a JSON array. Reasoning from think
// tags has no signature and is not sent back.
const (
	reasoningContent = "reasoning_content"
	plainReasoning   = "reasoning"
)

func isDetails(signature string) bool {
	return strings.HasPrefix(signature, "[") && json.Valid([]byte(signature))
}

func keepThinking(b llm.Block, stale bool) bool {
	signature := b.ThinkingSignature
	return signature == reasoningContent || signature == plainReasoning || !stale && isDetails(signature)
}

func (e *encoder) reasoning(blocks []llm.Block) {
	var text, field, details string
	for i := range blocks {
		if b := &blocks[i]; b.Type == llm.ThinkingBlock {
			text += b.Thinking
			if strings.HasPrefix(b.ThinkingSignature, "[") {
				details = b.ThinkingSignature
			} else {
				field = b.ThinkingSignature
			}
		}
	}
	if llm.On(e.compat.RequiresReasoningContent) {
		field = reasoningContent
	}
	if field != "" {
		e.Raw(",").String(field).Raw(":").String(text)
	}
	if details != "" {
		e.Raw(`,"reasoning_details":`).Value(details)
	}
}

// detail is one item of reasoning_details. Its text streams in pieces, and its signature comes last.
type detail struct {
	fields    map[string]json.RawMessage
	textField string // "text" or "summary"; empty for an encrypted item, which comes whole
	index     string
	text      strings.Builder
}

// addDetails collects reasoning_details, and returns the readable text in them.
func (d *decoder) addDetails(items gjson.Result) string {
	var readable strings.Builder
	for _, item := range items.Array() {
		textField := map[string]string{"reasoning.text": "text", "reasoning.summary": "summary"}[item.Get("type").Str]
		index := item.Get("index").Raw
		n := len(d.details)
		if n == 0 || textField == "" || d.details[n-1].textField != textField || d.details[n-1].index != index {
			d.details = append(d.details, &detail{fields: map[string]json.RawMessage{}, textField: textField, index: index})
		}
		last := d.details[len(d.details)-1]
		for key, value := range item.Map() {
			switch {
			case key == textField:
				last.text.WriteString(value.Str)
				readable.WriteString(value.Str)
			case value.String() != "":
				last.fields[key] = json.RawMessage(value.Raw)
			}
		}
	}
	d.reply.AddSize(len(items.Raw))
	return readable.String()
}

// addReasoning adds a delta's reasoning. If the server repeats it in several fields, only one is used.
func (d *decoder) addReasoning(content, plain string, details gjson.Result) {
	text, field := content, reasoningContent
	if text == "" {
		text, field = plain, plainReasoning
	}
	if details.Get("0").IsObject() {
		text = cmp.Or(text, d.addDetails(details))
	} else if text == "" {
		return
	}
	d.thinking = d.reply.WriteThinking(field, text)
}

func (d *decoder) storeDetails() {
	if len(d.details) == 0 {
		return
	}
	var items []map[string]json.RawMessage
	for _, item := range d.details {
		if item.textField != "" {
			item.fields[item.textField], _ = json.Marshal(item.text.String()) // a string always encodes
		}
		items = append(items, item.fields)
	}
	signature, _ := json.Marshal(items) // the fields came from valid JSON
	d.thinking.ThinkingSignature = string(signature)
}
