package discord

import (
	"strings"
	"testing"
)

// FuzzText checks that any message can be read, and that words with no mention in them are left alone.
func FuzzText(f *testing.F) {
	f.Add([]byte(`{"content": "<@1> hi <@!2>", "mentions": [{"id": "2", "username": "<@1>"}], "sticker_items": [{}], "embeds": [{}]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		m, _ := decode[message](event{Data: data})
		if text := m.text("1", "3"); !strings.Contains(m.Content, "<@") && !strings.Contains(text, strings.TrimSpace(m.Content)) {
			t.Errorf("%q became %q", m.Content, text)
		}
	})
}
