// Package transcript is the append-only log of a conversation, and builds a valid model request from any such log.
package transcript

import (
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"slices"
	"time"

	"chela/internal/core/llm"
	"chela/internal/core/work"
)

// Entry is one step of a conversation. Exactly one of its last four fields is set.
type Entry struct {
	Seq   int64     `json:"seq,omitempty"` // position in the transcript, from 1; the store assigns it
	RunID string    `json:"runId,omitempty"`
	ID    string    `json:"id"`
	Time  time.Time `json:"time"`

	// Audience is the audience of the run that made the entry. If it is empty, View.Default applies.
	Audience work.Audience `json:"audience,omitempty"`
	// VisibleInChat marks a message of the owner's run that everybody in its chat saw.
	VisibleInChat bool `json:"said,omitempty"`

	Message    *llm.Message `json:"message,omitempty"`
	Compaction *Compaction  `json:"compaction,omitempty"`
	Trim       *Trim        `json:"trim,omitempty"`
	// Foreign is an imported line that means nothing to chela. It is kept for export.
	Foreign json.RawMessage `json:"foreign,omitempty"`
}

// Compaction replaces, in later requests, everything before FirstKept with a summary. A compaction without a summary
// is an imported reset, after which the context starts empty.
type Compaction struct {
	Summary string `json:"summary"`
	// Request is the user's request in progress, word for word, if it came before FirstKept.
	Request      []llm.Block `json:"request,omitempty"`
	FirstKept    int64       `json:"firstKept"`
	TokensBefore int         `json:"tokensBefore"`
	TokensAfter  int         `json:"tokensAfter,omitempty"`
	// Searchable says that the run which made the summary could search what it replaces. Requests then say so.
	Searchable bool `json:"searchable,omitempty"`
}

// Trim takes something out of the entries From up to but not including To, in later requests.
// It is an entry so that every later request agrees, and the log itself stays whole.
type Trim struct {
	From int64 `json:"from,omitempty"`
	To   int64 `json:"to"`

	Images      bool `json:"images,omitempty"`      // a provider rejected a picture
	Thinking    bool `json:"thinking,omitempty"`    // a provider rejected a signature
	Refused     bool `json:"refused,omitempty"`     // a provider refused to answer these messages
	ResultBytes int  `json:"resultBytes,omitempty"` // tool results are cut to this size
	Stubs       bool `json:"stubs,omitempty"`       // long tool results give way to a note that says how to open them
}

// New makes an entry with a fresh id and the present time. The caller sets what it holds.
func New() Entry {
	var id [8]byte
	_, _ = rand.Read(id[:]) // never fails
	return Entry{ID: hex.EncodeToString(id[:]), Time: time.Now().UTC().Truncate(time.Millisecond)}
}

// Of makes the entry for a message.
func Of(m llm.Message) Entry {
	e := New()
	if m.Timestamp == 0 {
		m.Timestamp = e.Time.UnixMilli()
	}
	e.Message = &m
	return e
}

// Is reports whether the entry is a message from role.
func (e Entry) Is(role llm.Role) bool { return e.Message != nil && e.Message.Role == role }

// Rewrites reports whether the entry changes what earlier ones mean in a request.
func (e Entry) Rewrites() bool { return e.Compaction != nil || e.Trim != nil }

// Reason says, for people, what an entry that Rewrites did.
func (e Entry) Reason() string {
	switch t := e.Trim; {
	case t == nil:
		return "the history was compacted"
	case t.Images:
		return "images were left out after the provider rejected one"
	case t.Thinking:
		return "old reasoning was left out after the provider rejected a signature"
	case t.Refused:
		return "a message that the provider refused was left out"
	case t.Stubs:
		return "old tool results were replaced by stubs"
	default:
		return "old tool results were cut down"
	}
}

// Live returns the latest compaction, if there is one, and the entries that it keeps.
func Live(entries []Entry) (*Entry, []Entry) {
	for i, e := range slices.Backward(entries) {
		if c := e.Compaction; c != nil {
			first := i
			for first > 0 && entries[first-1].Seq >= c.FirstKept {
				first--
			}
			return &entries[i], entries[first:]
		}
	}
	return nil, entries
}
