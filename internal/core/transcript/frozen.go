package transcript

import "chela/internal/core/llm"

// Frozen is the messages of a request in a form that survives being stored.
type Frozen struct {
	Messages []llm.Message `json:"messages"`
	Stale    int           `json:"stale"` // so many of the first ones are llm.Message.Stale
}

// Freeze prepares messages, as Messages built them, for storing.
func Freeze(messages []llm.Message) Frozen {
	f := Frozen{Messages: messages}
	for i, m := range messages {
		if m.Stale {
			f.Stale = i + 1
		}
	}
	return f
}

// Thaw returns the messages as they were.
func (f Frozen) Thaw() []llm.Message {
	for i := range min(f.Stale, len(f.Messages)) {
		f.Messages[i].Stale = true
	}
	return f.Messages
}
