package work

import "chela/internal/core/llm"

// Prefix is what a request begins with. While it stays the same, each request of a conversation
// extends the one before, and the provider can answer from its cache.
type Prefix struct {
	Model    string             `json:"model,omitempty"`  // provider/model
	Prompt   string             `json:"prompt,omitempty"` // hash of a snapshot, as are Tools and Memory
	Tools    string             `json:"tools,omitempty"`
	Thinking llm.ThinkingLevel  `json:"thinking,omitempty"`
	Cache    llm.CacheRetention `json:"cache,omitempty"`   // it moves no byte of the prefix, but decides how long that is cached
	Rewrite  int64              `json:"rewrite,omitempty"` // the Seq of the last entry that changed the history
	// Omitted counts the older pictures that were left out to make room.
	Omitted int `json:"omitted,omitempty"`

	// Memory is MEMORY.md as the prompt holds it, and MemoryAge is the session's number of compactions when the file
	// was read.
	Memory    string `json:"memory,omitempty"`
	MemoryAge int    `json:"memoryAge,omitempty"`
}

// Request holds all that is needed to build a model request again, byte for byte.
type Request struct {
	Prefix
	ModelSpec string `json:"modelSpec,omitempty"` // hash of a snapshot
	MaxTokens int    `json:"maxTokens,omitempty"`
	CacheKey  string `json:"cacheKey,omitempty"`

	// The messages are those of the entries From up to but not including To. A request that is not part of the
	// conversation, such as one for a summary, has a snapshot of its messages instead.
	From     int64  `json:"from,omitempty"`
	To       int64  `json:"to,omitempty"`
	Messages string `json:"messages,omitempty"`
	// Audience is the view that selected the entries. If it is empty, the request held all of them.
	Audience Audience `json:"audience,omitempty"`
}
