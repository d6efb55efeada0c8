package app

import (
	"encoding/json"
	"slices"
	"strings"

	"chela/internal/llm"
	"chela/internal/transcript"
)

// clean returns content as it may be stored: valid text, without secrets.
func (a *App) clean(content []llm.Block) []llm.Block {
	content = slices.Clone(content)
	for i := range content {
		content[i].Text = a.Secrets.Mask(strings.ToValidUTF8(content[i].Text, "\uFFFD"))
	}
	return content
}

// maskEntry takes secrets out of an entry that another program wrote.
func (a *App) maskEntry(e *transcript.Entry) {
	maskJSON := func(raw json.RawMessage) json.RawMessage {
		if !json.Valid(raw) {
			return nil
		}
		return a.Secrets.MaskJSON(raw)
	}
	e.Foreign = maskJSON(e.Foreign)
	if c := e.Compaction; c != nil {
		c.Summary, c.Request = a.Secrets.Mask(c.Summary), a.clean(c.Request)
	}
	if m := e.Message; m != nil {
		m.Preamble, m.Content, m.Details = a.Secrets.Mask(m.Preamble), a.clean(m.Content), maskJSON(m.Details)
		for i, b := range m.Content {
			m.Content[i].Thinking, m.Content[i].Arguments = a.Secrets.Mask(b.Thinking), maskJSON(b.Arguments)
		}
	}
}
