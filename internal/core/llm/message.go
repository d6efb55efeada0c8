// Package llm is the provider-neutral vocabulary for talking to a model.
//
// The JSON names of Message and Block are those of OpenClaw's transcripts. They are also what the
// store holds, so renaming one needs a migration.
package llm

import (
	"encoding/json"
	"strings"
)

// Role says who a message is from.
type Role string

// The roles of a conversation.
const (
	User       Role = "user"
	Assistant  Role = "assistant"
	ToolResult Role = "toolResult"
)

// BlockType says which fields of a Block are in use.
type BlockType string

// The kinds of content.
const (
	TextBlock     BlockType = "text"
	ThinkingBlock BlockType = "thinking"
	ImageBlock    BlockType = "image"
	ToolCallBlock BlockType = "toolCall"
)

// Block is one piece of a message. Only the adapter that wrote its three signature fields can read them, and they
// are sent back only to the model that wrote the message.
type Block struct {
	Type BlockType `json:"type"`

	Text          string `json:"text,omitempty"`
	TextSignature string `json:"textSignature,omitempty"`

	Thinking          string `json:"thinking,omitempty"`
	ThinkingSignature string `json:"thinkingSignature,omitempty"`
	Redacted          bool   `json:"redacted,omitempty"` // ThinkingSignature holds the encrypted reasoning

	MimeType string `json:"mimeType,omitempty"`
	Data     string `json:"data,omitempty"` // base64

	ID               string          `json:"id,omitempty"` // unique within its message only
	Name             string          `json:"name,omitempty"`
	Arguments        json.RawMessage `json:"arguments,omitempty"` // always a JSON object
	ThoughtSignature string          `json:"thoughtSignature,omitempty"`
	// Malformed tells the model why its arguments were unusable, such as being cut off or not JSON. A malformed
	// call is never run, and has the arguments {} so that the history stays valid.
	Malformed string `json:"malformed,omitempty"`
}

// Text makes a text block.
func Text(text string) Block { return Block{Type: TextBlock, Text: text} }

// IsImage reports whether the block is a picture.
func (b Block) IsImage() bool { return b.Type == ImageBlock }

// StopReason says why a model stopped writing.
type StopReason string

// The stop reasons. Adapters report the first three; the others mark turns that did not complete.
const (
	StopEnd     StopReason = "stop"
	StopToolUse StopReason = "toolUse"
	StopLength  StopReason = "length"
	StopError   StopReason = "error"
	StopAborted StopReason = "aborted"
)

// CallStatus says why a tool call has an error for its result, when the tool itself did not fail.
type CallStatus string

// The statuses.
const (
	CallDenied      CallStatus = "denied"      // policy, the sandbox, the owner or a hook refused it
	CallSkipped     CallStatus = "skipped"     // it never began
	CallInterrupted CallStatus = "interrupted" // it began, and was never seen to end
)

// Message is one turn of a conversation.
type Message struct {
	Role      Role    `json:"role"`
	Content   []Block `json:"content"`
	Timestamp int64   `json:"timestamp,omitempty"` // Unix milliseconds

	// Preamble holds the facts about a user message (time, sender). The transcript guard puts it
	// in front of the text, so adapters never see it.
	Preamble string `json:"preamble,omitempty"`
	// Synthetic marks a user message that chela itself wrote, such as a reminder or a summary.
	Synthetic bool `json:"synthetic,omitempty"`
	// Untrusted says where text in the message came from that somebody other than the owner may have written, such as
	// "a web page". Storing such a message marks its session.
	Untrusted string `json:"untrusted,omitempty"`

	API        string     `json:"api,omitempty"`
	Provider   string     `json:"provider,omitempty"`
	Model      string     `json:"model,omitempty"`
	Usage      Usage      `json:"usage,omitzero"`
	StopReason StopReason `json:"stopReason,omitempty"`
	// Stale is set on an assistant message if the history before it was later rewritten. That invalidates any
	// signature that covers the earlier messages.
	Stale bool `json:"-"`

	ToolCallID string          `json:"toolCallId,omitempty"`
	ToolName   string          `json:"toolName,omitempty"`
	IsError    bool            `json:"isError,omitempty"`
	CallStatus CallStatus      `json:"callStatus,omitempty"` // for people and clients, as Details is
	Details    json.RawMessage `json:"details,omitempty"`    // for people and clients; never sent to a model
}

// UserText makes a user message of one text block.
func UserText(text string) Message { return Message{Role: User, Content: []Block{Text(text)}} }

// Text joins the message's text blocks. Reasoning is left out.
func (m Message) Text() string { return JoinText(m.Content) }

// JoinText joins the text blocks among blocks.
func JoinText(blocks []Block) string {
	var parts []string
	for _, b := range blocks {
		if b.Type == TextBlock && b.Text != "" {
			parts = append(parts, b.Text)
		}
	}
	return strings.Join(parts, "\n")
}

// Calls returns the message's tool calls, in order.
func (m Message) Calls() []Block {
	var calls []Block
	for _, b := range m.Content {
		if b.Type == ToolCallBlock {
			calls = append(calls, b)
		}
	}
	return calls
}

// MadeBy reports whether model wrote the message, and so may be sent its reasoning and signatures.
func (m Message) MadeBy(model Model) bool {
	return m.API == model.API && m.Provider == model.Provider && m.Model == model.ID
}
