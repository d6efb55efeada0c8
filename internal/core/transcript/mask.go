package transcript

import (
	"encoding/json"
	"slices"

	"chela/internal/base/secret"
	"chela/internal/core/llm"
)

// Mask returns entries with the known secrets taken out. It changes nothing that they point to.
// A key may become known after it was stored, so entries are masked when they are read too.
func Mask(entries []Entry, secrets *secret.Set) []Entry {
	masked := slices.Clone(entries)
	for i, e := range masked {
		masked[i].Foreign = maskJSON(e.Foreign, secrets)
		if e.Compaction != nil {
			c := *e.Compaction
			c.Summary, c.Request = secrets.Mask(c.Summary), MaskBlocks(c.Request, secrets)
			masked[i].Compaction = &c
		}
		if e.Message != nil {
			masked[i].Message = new(MaskMessage(*e.Message, secrets))
		}
	}
	return masked
}

// MaskMessage is Mask for one message.
func MaskMessage(m llm.Message, secrets *secret.Set) llm.Message {
	m.Preamble, m.Content, m.Details = secrets.Mask(m.Preamble), MaskBlocks(m.Content, secrets), maskJSON(m.Details, secrets)
	return m
}

// MaskBlocks is Mask for a message's content. It returns blocks itself if they hold no secret.
func MaskBlocks(blocks []llm.Block, secrets *secret.Set) []llm.Block {
	copied := false
	for i, b := range blocks {
		text, thinking, malformed := secrets.Mask(b.Text), secrets.Mask(b.Thinking), secrets.Mask(b.Malformed)
		arguments := maskJSON(b.Arguments, secrets)
		if text == b.Text && thinking == b.Thinking && malformed == b.Malformed && string(arguments) == string(b.Arguments) {
			continue
		}
		if thinking != b.Thinking { // the signature no longer fits, and some providers' signatures hold the text
			b.ThinkingSignature = ""
		}
		if !copied {
			blocks, copied = slices.Clone(blocks), true
		}
		b.Text, b.Thinking, b.Malformed, b.Arguments = text, thinking, malformed, arguments
		blocks[i] = b
	}
	return blocks
}

func maskJSON(value json.RawMessage, secrets *secret.Set) json.RawMessage {
	if len(value) == 0 {
		return value
	}
	return secrets.MaskJSON(value)
}
