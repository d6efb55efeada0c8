package app

import (
	"encoding/json"
	"slices"
	"strings"

	"chela/internal/base/secret"
	"chela/internal/core/llm"
	"chela/internal/core/transcript"
	"chela/internal/store"
)

// cleanBlocks returns content in a form that may be stored: as valid UTF-8, with its secrets masked.
func cleanBlocks(secrets *secret.Set, content []llm.Block) []llm.Block {
	content = slices.Clone(content)
	for i := range content {
		content[i].Text = strings.ToValidUTF8(content[i].Text, "\uFFFD")
	}
	return transcript.MaskBlocks(content, secrets)
}

// cleanEntry prepares an entry that another program wrote for storing. It drops invalid JSON and masks secrets.
func cleanEntry(secrets *secret.Set, e transcript.Entry) transcript.Entry {
	validJSON := func(raw json.RawMessage) json.RawMessage {
		if !json.Valid(raw) {
			return nil
		}
		return raw
	}
	e.Foreign = validJSON(e.Foreign)
	if c := e.Compaction; c != nil {
		c.Request = cleanBlocks(secrets, c.Request)
	}
	if m := e.Message; m != nil {
		m.Content, m.Details = cleanBlocks(secrets, m.Content), validJSON(m.Details)
		for i, b := range m.Content {
			m.Content[i].Arguments = validJSON(b.Arguments)
		}
	}
	return transcript.Mask([]transcript.Entry{e}, secrets)[0]
}

// maskSession returns a session without the secrets that its first message or its label may hold.
func maskSession(secrets *secret.Set, s store.Session) store.Session {
	s.Title, s.Settings.Label = secrets.MaskTruncated(s.Title), secrets.Mask(s.Settings.Label)
	return s
}

// maskReport masks the known secrets in all the text of a report that was read from the store. This covers keys that
// became known only after the text was stored.
func maskReport[T any](secrets *secret.Set, report T, err error) (T, error) {
	if err != nil {
		return report, err
	}
	data, err := json.Marshal(report)
	if clean := secrets.MaskJSON(data); err == nil && string(clean) != string(data) {
		var without T
		err = json.Unmarshal(clean, &without)
		return without, err
	}
	return report, err
}
