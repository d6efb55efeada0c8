package api

import (
	"context"

	"chela/internal/core/transcript"
	"chela/internal/core/work"
	"chela/internal/store"
)

// The operations on sessions.
var (
	ResolveSession     = Op[Address, Address]{Name: "chela.resolve", Needs: Read}
	FindSession        = Op[FindRequest, store.Session]{Name: "chela.find", Needs: Read}
	ListSessions       = Op[store.SessionFilter, SessionPage]{Name: "chela.sessions", Needs: Read}
	SearchSessions     = Op[SearchRequest, SearchResult]{Name: "chela.sessions.search", Needs: Read}
	GetSessionSummary  = Op[work.Input, SessionSummary]{Name: "chela.glance", Needs: Read}
	ReadEntries        = Op[EntriesRequest, []transcript.Entry]{Name: "chela.entries", Needs: Read}
	ListRecentMessages = Op[string, []string]{Name: "chela.recent", Needs: Read} // The request is a session key.
	ChangeSession      = Op[ChangeRequest, ChangedSession]{Name: "chela.change", Needs: Admin, Detached: true}
	ImportSession      = Op[ImportRequest, store.Session]{Name: "chela.import", Needs: Admin, Detached: true}
	ExportConversation = Op[ConversationID, string]{Name: "chela.conversation.export", Needs: Read} // The result is JSONL.
	DeleteEarlier      = Op[ConversationID, store.Session]{Name: "chela.conversation.delete", Needs: Admin, Detached: true}
	CleanUpSessions    = Op[CleanupRequest, CleanupResult]{Name: "chela.sessions.cleanup", Needs: Admin}
)

// Address is how a client names a session. Any part may be missing.
type Address struct {
	Agent      string `json:"agent,omitempty"`
	SessionKey string `json:"sessionKey,omitempty"`
	SessionID  string `json:"sessionId,omitempty"`
}

// ConversationID names one transcript of a session, which may be from before a reset.
type ConversationID struct {
	SessionID string `json:"sessionId"`
}

// IDPrefix in front of a name makes FindSession treat it as a transcript's id, even if a session has that name.
const IDPrefix = "id:"

// FindRequest names a session as a person would: by its key, the end of its key, or a transcript's id.
type FindRequest struct {
	Agent string `json:"agent,omitempty"`
	Name  string `json:"name"`
}

// EntriesRequest selects a transcript's entries from position From up to, but not including, To. The first position is 1.
type EntriesRequest struct {
	SessionID string `json:"sessionId"`
	From      int64  `json:"from"`
	To        int64  `json:"to"`
}

// EachEntry calls use for each entry from the given position on. It reads a page at a time, so a transcript of any size
// fits in memory.
func EachEntry(ctx context.Context, conn Conn, session store.Session, from int64, use func(transcript.Entry) error) error {
	const page = 200
	for ; from <= session.Entries; from += page {
		entries, err := ReadEntries.Call(ctx, conn, EntriesRequest{SessionID: session.ID, From: from, To: min(from+page, session.Entries+1)})
		for i := 0; err == nil && i < len(entries); i++ {
			err = use(entries[i])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// ChangeRequest applies an action to the session with a full key.
type ChangeRequest struct {
	SessionKey string `json:"sessionKey"`
	Action     Action `json:"action"`
}

// ChangedSession is a session after an action.
type ChangedSession struct {
	store.Session
	EndedJobs []store.BackgroundCommand `json:"endedJobs,omitempty"` // These are the background commands that the action ended.
}

// Action is something that can be done to a whole session.
type Action string

// The actions. All but Unarchive stop the session's run and its commands.
const (
	Reset     Action = "reset"
	Archive   Action = "archive"
	Unarchive Action = "unarchive"
	Delete    Action = "delete"
)

// SessionPage is one page of the sessions that match a filter.
type SessionPage struct {
	Sessions []store.Session `json:"sessions"`
	Total    int             `json:"total"`
	Path     string          `json:"path"` // This is the path of the database.
}

// ImportRequest is a conversation to be stored as a session.
type ImportRequest struct {
	SessionKey string             `json:"sessionKey"`
	SessionID  string             `json:"sessionId,omitempty"` // The id is kept if no other transcript has it.
	Entries    []transcript.Entry `json:"entries"`
	Replace    bool               `json:"replace,omitempty"` // Replace allows the import even if the session has a conversation.
}

// SessionSummary is what a status line shows of a session.
type SessionSummary struct {
	Session       store.Session `json:"session"`         // It is zero for a new session.
	Model         string        `json:"model,omitempty"` // This is the model of the next turn, as provider/model.
	ContextWindow int           `json:"contextWindow,omitempty"`
	TextOnly      bool          `json:"textOnly,omitempty"` // The model cannot see pictures.
	Workspace     string        `json:"workspace"`
}

// SearchRequest selects sessions.
type SearchRequest struct {
	// Words must all be in a session's name, or all in one of its messages. Letter case and accents are ignored.
	Words    string `json:"words,omitempty"`
	Archived bool   `json:"archived,omitempty"` // Archived sessions are included.
	Earlier  bool   `json:"earlier,omitempty"`  // The conversations from before a reset are included.
	Agent    string `json:"agent,omitempty"`
	// Chats leaves out the sessions that chela began by itself, for schedules, hooks and sub-agents.
	Chats bool `json:"chats,omitempty"`
	Limit int  `json:"limit,omitempty"`
}

// SearchResult lists the sessions that a search found, the most recently used first.
type SearchResult struct {
	Sessions []FoundSession `json:"sessions"`
	More     bool           `json:"more,omitempty"`    // The search stopped at the limit.
	Partial  bool           `json:"partial,omitempty"` // Time ran out, so older sessions were searched only by name.
}

// FoundSession is a session, with the message that matched if its name did not.
type FoundSession struct {
	store.Session
	Passage *store.Passage `json:"passage,omitempty"`
	Running bool           `json:"running,omitempty"`
}

// CleanupRequest can overrule session.maintenance.mode.
type CleanupRequest struct {
	DryRun  bool `json:"dryRun,omitempty"`
	Enforce bool `json:"enforce,omitempty"`
}

// CleanupResult lists the conversations that are past the limits of session.maintenance.
type CleanupResult struct {
	Deleted       bool      `json:"deleted"` // If this is false, the conversations were only listed.
	Conversations []Overdue `json:"conversations"`
}

// Overdue is a conversation, with the name of the limit that it is past.
type Overdue struct {
	store.IdleConversation
	Limit string `json:"limit"`
}
