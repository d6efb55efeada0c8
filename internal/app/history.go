package app

import (
	"encoding/json"
	"slices"
	"strings"

	"chela/internal/llm"
	"chela/internal/transcript"
	"chela/internal/work"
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
		m.Content, m.Details = a.clean(m.Content), maskJSON(m.Details)
		for i, b := range m.Content {
			m.Content[i].Thinking, m.Content[i].Arguments = a.Secrets.Mask(b.Thinking), maskJSON(b.Arguments)
		}
	}
}

// conversation keeps the part of a client's history that is for a model: not the chat commands
// and their answers, nor what came before a /new.
func (a *App) conversation(history []llm.Message) (kept []llm.Message) {
	inCommand := false
	for _, m := range history {
		if m.Role == llm.User {
			var command Command
			if command, _, inCommand = a.findCommand(work.Input{Message: m}); command.Name == "new" || command.Name == "reset" {
				kept = nil
			}
		}
		if !inCommand {
			plain := llm.Message{Role: m.Role, Content: m.Content, ToolCallID: m.ToolCallID}
			a.maskEntry(&transcript.Entry{Message: &plain})
			kept = append(kept, plain)
		}
	}
	return kept
}
