package transcript

import "chela/internal/core/llm"

// StoredMessages holds the messages of a request together with their Stale flags, which their JSON leaves out.
type StoredMessages struct {
	Messages []llm.Message `json:"messages"`
	Stale    int           `json:"stale"` // how many of the first messages have llm.Message.Stale set
}

// ToStored prepares the result of Messages for storing.
func ToStored(messages []llm.Message) StoredMessages {
	f := StoredMessages{Messages: messages}
	for i, m := range messages {
		if m.Stale {
			f.Stale = i + 1
		}
	}
	return f
}

// Restore returns the messages with their Stale flags set again.
func (f StoredMessages) Restore() []llm.Message {
	for i := range min(f.Stale, len(f.Messages)) {
		f.Messages[i].Stale = true
	}
	return f.Messages
}
