// Package channel is the contract between chela and a chat platform. An adapter speaks the platform's
// protocol and nothing else: who is admitted, what is stored and when to try again is decided elsewhere.
package channel

import (
	"context"
	"io"
	"net/http"
	"time"

	"chela/internal/config"
	"chela/internal/core/work"
)

// Platform is everything that chela knows about one chat platform. The platform's package returns it,
// and the package platforms lists it.
type Platform struct {
	// Platform has the platform's names, config keys, credentials and traits. The schema, the manual,
	// set-up, doctor, shell completion and the move from OpenClaw all work from it.
	config.Platform
	New Factory
}

// Factory makes the adapter for one account. It contacts nobody. Every request goes through client,
// which has no overall timeout.
type Factory func(account config.ChannelAccount, client *http.Client) (Adapter, error)

// Adapter is one bot account on one platform. No error that it returns holds its token.
type Adapter interface {
	// Receive connects, and hands what arrives to inbox, one message at a time, until ctx ends or the
	// connection fails. It closes its connection before it returns. The caller calls it again, with backoff.
	Receive(ctx context.Context, inbox Inbox) error
	// Identify tries the account's tokens and returns the bot's name. It disturbs no receiver.
	Identify(ctx context.Context) (name string, err error)
	// Download opens a file that came with a message, which may have been received before a restart.
	// It is safe for concurrent use.
	Download(ctx context.Context, file Attachment) (io.ReadCloser, error)
	Sender
}

// Sender is the sending half of an adapter. It works without Receive, and is safe for concurrent use.
type Sender interface {
	// Split renders Markdown for the platform, in parts that each fit one message and are valid alone.
	Split(markdown string) []Part
	// Send makes one attempt at one part, and returns the platform's id for it. It waits for its turn
	// under the platform's documented rates. A route's To is a chat's id, or "user:ID" for a direct chat.
	Send(ctx context.Context, to work.Route, part Part) (messageID string, err error)
}

// Editor is a Sender that can change what it has sent, which a streamed preview needs.
type Editor interface {
	// Edit succeeds if the message has that text already.
	Edit(ctx context.Context, to work.Route, messageID string, part Part) error
	Delete(ctx context.Context, to work.Route, messageID string) error
}

// Typist is a Sender that can show, for a few seconds, that a reply is on its way.
type Typist interface {
	Typing(ctx context.Context, to work.Route) error
}

// Inbox is where a receiver puts things.
type Inbox interface {
	// Take commits a message, or decides to ignore it. Only after nil may the platform be told that
	// the message has arrived. A repeat is harmless. After an error, Receive returns it.
	Take(ctx context.Context, m Message) error
	// Moved commits that the platform has given a chat a new id. It is handled like Take.
	Moved(ctx context.Context, oldID, newID string) error
	// Alive reports a sign of life from the platform, such as an answered poll or heartbeat. A
	// receiver that reports none for MaxSilence is ended and started again.
	Alive()
	// LastHeard lists up to limit chats that a message was accepted from, the most recent first. It is for
	// a platform that does not bring what was missed, and whose keys are numbers that grow with time,
	// alone or after the chat's id and a colon.
	LastHeard(ctx context.Context, limit int) ([]Mark, error)
	// Commands lists the chat commands, for the platform's own menu. With none, the menu is cleared.
	Commands() []Command
	// Log notes something for the operator, as slog does.
	Log(message string, args ...any)
}

// Mark is the Key of the last message that was accepted from a chat or thread.
type Mark struct{ Chat, Thread, Key string }

// MaxSilence is how long a receiver may go without a sign of life.
const MaxSilence = 2 * time.Minute

// Command is a chat command.
type Command struct {
	Name, Description string // the name has lower-case letters, digits and _
	TakesArgs         bool
}

// Message is something that a person wrote. A native slash command is one whose Text is "/name args",
// and the press of a button one whose Text is that button's Command.
type Message struct {
	// Key is the same each time that the platform delivers this message, and differs from that of
	// any other message of this account, also after its token has been changed to another bot's.
	Key string
	ID  string // for quoting it; may be empty
	// Change is set if this is news of the earlier message with this Key. A deletion has only Key and ID.
	Change Change

	Chat Chat
	From Person
	// Text is plain or Markdown, without the mention of the bot.
	Text string
	// Addressed is set if it mentions the bot, answers one of the bot's messages, or is a command or a press.
	Addressed bool
	Quoted    string // the text of the message that it answers
	Files     []Attachment
	// QuotedFiles are the files of the message that it answers.
	QuotedFiles []Attachment
	// More is set if the platform may have split it, as it does a long paste or an album.
	More bool
	// Written is set only if it was read from the chat's history, after a Mark.
	Written time.Time
}

// Change is what has happened to a message since it was written.
type Change string

// The changes.
const (
	Edited  Change = "edited"
	Deleted Change = "deleted"
)

// Chat is where a message was written.
type Chat struct {
	ID     string // what replies are sent to
	Kind   Kind
	Thread string // a topic or thread within the chat, which replies go to as well
	Space  string // the server or team that the chat belongs to
	Title  string
	// FirstID is the chat's original id, if the platform has changed it. Adapters leave it empty.
	FirstID string
}

// Kind is a kind of chat, as session keys name it.
type Kind string

// The kinds.
const (
	Direct Kind = "direct"
	Group  Kind = "group"   // a group that stands alone, or a direct chat of several people
	Room   Kind = "channel" // a channel of a server or team
)

// Person is the sender of a message. An adapter never passes on the bot's own messages.
type Person struct {
	ID, Name, Username string
	Roles              []string
	Bot                bool
}

// Attachment is a file that came with a message. It is fetched only if the sender is admitted.
type Attachment struct {
	Name, MimeType string
	Size           int64 // 0 if unknown
	Voice          bool
	ID, URL        string // whichever the adapter needs to download it
}

// Part is one message to be sent: a text or a file.
type Part struct {
	Text  string `json:"text,omitempty"`  // in the platform's markup
	Plain string `json:"plain,omitempty"` // the same with none, for when the platform refuses the markup

	File  string `json:"file,omitempty"` // a path
	Voice bool   `json:"voice,omitempty"`

	Buttons []work.Button `json:"buttons,omitempty"`
	ReplyTo string        `json:"replyTo,omitempty"` // a message to quote, if it still exists
	Silent  bool          `json:"silent,omitempty"`  // with no notification
	// Key is the same for every attempt at this part, for platforms that can then drop a repeat. It
	// has at most 25 letters and digits.
	Key string `json:"-"`
}
