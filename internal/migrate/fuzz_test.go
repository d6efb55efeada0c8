package migrate

import (
	"strings"
	"testing"

	"chela/internal/llm"
)

// FuzzUnwrap checks that what a person wrote is kept, as the end of what was stored.
func FuzzUnwrap(f *testing.F) {
	f.Add("Sender (untrusted metadata):\n```json\n{}\n```\n\nSystem: [a]\n[Mon 2026-01-05 15:04 UTC] hi")
	f.Fuzz(func(t *testing.T, stored string) {
		m := llm.UserText(stored)
		unwrap(&m)
		if said := m.Content[0].Text; !strings.HasSuffix(stored, said) || said != stored && strings.TrimSpace(said) == "" {
			t.Errorf("%q is left", said)
		}
	})
}
