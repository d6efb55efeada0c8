package migrate

import (
	"strings"
	"time"

	"chela/internal/core/llm"
)

// splitPreamble separates what a person wrote from the text that OpenClaw 2026.4.23 put in front of it. That text
// becomes the preamble, which the model still reads, but titles and chat windows do not show.
func splitPreamble(m *llm.Message) {
	if m.Role != llm.User || m.Preamble != "" || len(m.Content) == 0 {
		return
	}
	whole := m.Content[0].Text
	if strings.HasPrefix(whole, "[Bootstrap pending]\n") { // instructions for a first run that is long over
		_, whole, _ = strings.Cut(whole, "\n\n")
	}
	said := whole
	for {
		first, rest, _ := strings.Cut(said, "\n")
		if strings.HasSuffix(first, "(untrusted metadata):") && strings.HasPrefix(rest, "```json\n") {
			_, rest, _ = strings.Cut(rest, "\n```\n")
		} else if !strings.HasPrefix(first, "System: [") {
			break
		}
		said = strings.TrimLeft(rest, "\n")
	}
	const stamp = "[Mon 2006-01-02 15:04"
	if end := strings.Index(said, "] "); end >= len(stamp) && end < len(stamp)+16 {
		if _, err := time.Parse(stamp, said[:len(stamp)]); err == nil {
			said = said[end+2:]
		}
	}
	if strings.TrimSpace(said) != "" {
		m.Preamble, m.Content[0].Text = strings.TrimSuffix(whole[:len(whole)-len(said)], " "), said
	}
}
