package store

import (
	"context"
	"time"

	"github.com/google/uuid"

	"chela/internal/core/llm"
	"chela/internal/core/work"
)

// Session is a session's key and settings, with one of its transcripts, usually the current one.
type Session struct {
	Key        string    `json:"key"`
	ID         string    `json:"sessionId"` // the id of the transcript
	Settings   Settings  `json:"settings"`
	CreatedAt  time.Time `json:"createdAt"`
	UpdatedAt  time.Time `json:"updatedAt"`
	ArchivedAt time.Time `json:"archivedAt,omitzero"`
	// Earlier is set if a reset has replaced the transcript, so that it can only be read.
	Earlier bool `json:"earlier,omitempty"`

	Title         string  `json:"title"` // the start of the first message
	Entries       int64   `json:"entries"`
	Compactions   int     `json:"compactions"`
	ContextTokens int     `json:"contextTokens"` // the size of the context after the last model call
	Provider      string  `json:"provider"`      // the provider and model of the last reply
	Model         string  `json:"model"`
	InputTokens   int     `json:"inputTokens"`
	OutputTokens  int     `json:"outputTokens"`
	Cost          float64 `json:"cost"`
	// Untrusted is the mark: where the transcript's first untrusted text came from, or "" if it has none.
	Untrusted string `json:"untrusted,omitempty"`
	// UntrustedFrom is the first entry that may hold that text or be shaped by it. It is 0 if that is not known.
	UntrustedFrom int64 `json:"-"`
	// Prefix identifies the prompt, tools and model of the last request that was answered.
	Prefix work.Prefix `json:"-"`

	transcript int64
	liveFrom   int64
}

// Archived reports whether the session refuses new work.
func (s Session) Archived() bool { return !s.ArchivedAt.IsZero() }

// Settings are what a user has chosen for one session. They survive a reset.
type Settings struct {
	Label    string            `json:"label,omitempty"`
	Model    string            `json:"model,omitempty"`
	Thinking llm.ThinkingLevel `json:"thinking,omitempty"`
	Queue    work.QueueMode    `json:"queue,omitempty"`
}

const (
	sessionColumns = `SELECT s.key, s.settings, s.updated_at, s.archived_at, t.n, t.id, t.created_at, t.title, t.last_seq,
		t.live_from, t.compactions, t.context_tokens, t.provider, t.model, t.input_tokens, t.output_tokens, t.cost, t.prefix,
		t.untrusted, t.untrusted_from, t.n != s.transcript `
	currentSessions = sessionColumns + `FROM sessions s CROSS JOIN transcripts t ON t.n = s.transcript `
	allTranscripts  = sessionColumns + `FROM transcripts t CROSS JOIN sessions s ON s.key = t.session_key `
)

// columns says where the values of sessionColumns go.
func (s *Session) columns() []any {
	return []any{&s.Key, asJSON{&s.Settings}, asTime{&s.UpdatedAt}, asTime{&s.ArchivedAt}, &s.transcript, &s.ID, asTime{&s.CreatedAt}, &s.Title, &s.Entries,
		&s.liveFrom, &s.Compactions, &s.ContextTokens, &s.Provider, &s.Model, &s.InputTokens, &s.OutputTokens, &s.Cost, asJSON{&s.Prefix},
		&s.Untrusted, &s.UntrustedFrom, &s.Earlier}
}

func listSessions(q querier, query string, args ...any) ([]Session, error) {
	return collect(q, query, args, (*Session).columns)
}

func findSession(q querier, key string) (Session, error) {
	return firstOf(listSessions(q, currentSessions+`WHERE s.key = ?`, key))
}

// Session returns the session at key, or ErrNotFound.
func (s *Store) Session(ctx context.Context, key string) (Session, error) {
	return findSession(s.shortRead(ctx), key)
}

// Transcript returns the session that a transcript belongs to, with that transcript in place of the current
// one.
func (s *Store) Transcript(ctx context.Context, id string) (Session, error) {
	return findTranscript(s.shortRead(ctx), id)
}

func findTranscript(q querier, id string) (Session, error) {
	return firstOf(listSessions(q, allTranscripts+`WHERE t.id = ?`, id))
}

// SessionFilter selects a page of sessions.
type SessionFilter struct {
	Agent    string    `json:"agent,omitempty"`
	Since    time.Time `json:"since,omitzero"`
	Archived bool      `json:"archived,omitempty"` // include archived sessions
	Earlier  bool      `json:"earlier,omitempty"`  // include the conversations from before a reset
	Limit    int       `json:"limit,omitempty"`    // 0 for all
	Offset   int       `json:"offset,omitempty"`
}

// Sessions returns a page of sessions, the most recently used first, and how many match in all.
func (s *Store) Sessions(ctx context.Context, f SessionFilter) (page []Session, total int, err error) {
	const where = `WHERE substr(s.key, 1, length(?1)) = ?1 AND s.updated_at >= ?2 AND (?3 OR s.archived_at = 0) `
	if f.Earlier {
		return s.conversations(ctx, f)
	}
	q, prefix, since := s.reader(ctx), f.keyPrefix(), f.Since.UnixMilli()
	count := q.row(`SELECT count(*) FROM sessions s `+where, prefix, since, f.Archived)
	if f.Since.IsZero() { // SQLite counts a whole table by its pages, so only the rows that do not match are read
		count = q.row(`SELECT (SELECT count(*) FROM sessions) - (SELECT count(*) FROM sessions WHERE key < ?1)
			- (SELECT count(*) FROM sessions WHERE key > ?1 || char(0x10FFFF))
			- (SELECT count(*) FROM sessions WHERE archived_at != 0 AND NOT ?2 AND substr(key, 1, length(?1)) = ?1)`, prefix, f.Archived)
	}
	if err := count.scan(&total); err != nil {
		return nil, 0, err
	}
	page, err = listSessions(q, currentSessions+where+`ORDER BY s.updated_at DESC LIMIT ?4 OFFSET ?5`, prefix, since, f.Archived, f.sqlLimit(), f.Offset)
	return page, total, err
}

// UpdateSettings changes a session's settings, and makes the session if it is new.
func (s *Store) UpdateSettings(ctx context.Context, key string, change func(*Settings)) (Session, error) {
	return writeResult(ctx, s, func(tx *tx) (Session, error) {
		session := tx.ensureSession(key, "")
		change(&session.Settings)
		tx.exec(`UPDATE sessions SET settings = ? WHERE key = ?`, asJSON{session.Settings}, key)
		return session, nil
	})
}

// session returns the session at key. If there is none, the transaction fails with ErrNotFound.
func (tx *tx) session(key string) Session {
	session, err := findSession(tx.querier, key)
	tx.check(err)
	return session
}

// sessionOrZero returns the session at key, or the zero Session if there is none.
func (tx *tx) sessionOrZero(key string) Session {
	session, err := findSession(tx.querier, key)
	tx.check(IgnoreNotFound(err))
	return session
}

func (tx *tx) ensureSession(key, wantedID string) Session {
	if session, err := findSession(tx.querier, key); tx.found(err) {
		return session
	}
	return tx.newTranscript(key, wantedID)
}

// newTranscript points the session at key, which need not exist, at an empty transcript.
func (tx *tx) newTranscript(key, wantedID string) Session {
	const insert = `INSERT INTO transcripts (id, session_key, created_at) VALUES (?, ?, ?) ON CONFLICT (id) DO NOTHING RETURNING n`
	var n int64
	if wantedID == "" || !tx.found(tx.row(insert, wantedID, key, now()).scan(&n)) {
		tx.check(tx.row(insert, uuid.NewString(), key, now()).scan(&n))
	}
	tx.exec(`INSERT INTO sessions (key, transcript, updated_at) VALUES (?1, ?2, ?3)
		ON CONFLICT (key) DO UPDATE SET transcript = ?2, updated_at = ?3, archived_at = 0`, key, n, now())
	return tx.session(key)
}
