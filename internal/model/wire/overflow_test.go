package wire

import (
	"strings"
	"testing"

	"chela/internal/core/llm"
)

func TestAnImageCountedAsTextIsNoSilentOverflow(t *testing.T) {
	image := llm.Message{Role: llm.User, Content: []llm.Block{{MimeType: "image/png", Data: strings.Repeat("A", 4000)}}}
	req := llm.Request{Model: llm.Model{ContextWindow: 500}, Messages: []llm.Message{image}}
	for counted, overflow := range map[int]bool{1400: false, 1600: true} {
		r := Reply{req: req, Usage: llm.Usage{Input: counted}}
		if err := r.silentOverflow(false); (err != nil) != overflow {
			t.Errorf("%d tokens: %v", counted, err)
		}
	}
}
