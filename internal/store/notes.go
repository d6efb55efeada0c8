package store

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"chela/internal/core/llm"
	"chela/internal/core/transcript"
	"chela/internal/core/work"
)

// Notifications are what the end of scheduled work has to tell. They are committed together with that end.
type Notifications struct {
	Messages []KeyedMessage
	Notes    []PendingNote
}

// KeyedMessage is a message for the outbox that is sent once for its key.
type KeyedMessage struct {
	Key, RunID string
	work.Outgoing
}

// PendingNote is a line that comes before the next message of the owner's in a session.
type PendingNote struct {
	Key, SessionKey, Kind, Line string
}

// The kinds of PendingNote.
const (
	NoteNews  = "news"  // It tells the owner's next turn what was done elsewhere.
	NoteEvent = "event" // It is to be acted on, by the next heartbeat at the latest.
	NoteHook  = "hook"  // It is an event that came from a webhook.
	NoteChat  = "chat"  // It is about something that everyone in a chat saw, and goes with anyone's next message.
)

// These limits are for one session.
const (
	keptNews      = 10
	keptChatNotes = 20
	maxEvents     = 100
)

// NoteKind returns the kind of Aside for a note on a message of the owner's or a guest's. What the
// owner writes outside a group is kept from guests, even if they share the session.
func NoteKind(sessionKey string, owner bool) string {
	if owner && !work.Shared(sessionKey) {
		return NoteNews
	}
	return NoteChat
}

// AddNote commits an event for a session. A key that has been used before adds nothing.
func (s *Store) AddNote(ctx context.Context, a PendingNote) error {
	return s.write(ctx, func(tx *tx) error {
		var waiting int
		if err := tx.row(`SELECT count(*) FROM asides WHERE session_key = ? AND line != '' AND key != ?`, a.SessionKey, a.Key).scan(&waiting); err != nil {
			return err
		} else if waiting >= maxEvents {
			return fmt.Errorf("%w (%d) for the next heartbeat; send it again later", ErrQueueFull, waiting)
		}
		return tx.addNote(a, NoteNews, keptNews)
	})
}

// AddEditNote commits a note on the message with inputID. It is added to the message if that still
// waits in the queue, and otherwise goes with the session's next one, in place of any earlier note
// on the same message. A repeat of the last note adds nothing.
func (s *Store) AddEditNote(ctx context.Context, inputID, sessionKey, kind, note string) error {
	prefix, revision := "change:"+inputID+"#", digest(note)
	return s.write(ctx, func(tx *tx) error {
		if err := tx.row(`SELECT 1 FROM asides WHERE key = ?`, prefix+revision).scan(new(int)); !errors.Is(err, ErrNotFound) {
			return err
		}
		line := note
		switch added, err := tx.update(`UPDATE inputs SET message = json_insert(message, '$.content[#]', json(?)) WHERE id = ? AND run_id IS NULL`,
			asJSON{llm.Text(note)}, inputID); {
		case err != nil:
			return err
		case added > 0:
			line = ""
		}
		return errors.Join(
			tx.exec(`DELETE FROM asides WHERE key >= ?1 AND key < ?1 || char(127)`, prefix),
			tx.addNote(PendingNote{Key: prefix + revision, SessionKey: sessionKey, Kind: kind, Line: line}, kind, keptChatNotes))
	})
}

// PendingNoteKinds returns the kinds of the lines that a session has yet to be told.
func (s *Store) PendingNoteKinds(ctx context.Context, sessionKey string) ([]string, error) {
	return list[string](s.reader(ctx), `SELECT DISTINCT kind FROM asides WHERE session_key = ? AND line != ''`, sessionKey)
}

func (tx *tx) addNotifications(t Notifications) error {
	for _, m := range t.Messages {
		if _, err := tx.enqueue(m.Key, m.RunID, m.Outgoing); err != nil {
			return err
		}
	}
	for _, a := range t.Notes {
		if err := tx.addNote(a, NoteNews, keptNews); err != nil {
			return err
		}
	}
	return nil
}

// addNote adds a note unless its key has been used, and keeps only the session's newest notes of one kind.
func (tx *tx) addNote(n PendingNote, limitedKind string, limit int) error {
	return errors.Join(
		tx.exec(`INSERT OR IGNORE INTO asides (key, session_key, kind, at, line) VALUES (?, ?, ?, ?, ?)`, n.Key, n.SessionKey, n.Kind, now(), n.Line),
		tx.exec(`DELETE FROM asides WHERE n IN (SELECT n FROM asides WHERE session_key = ? AND line != '' AND kind = ? ORDER BY n DESC LIMIT -1 OFFSET ?)`,
			n.SessionKey, limitedKind, limit))
}

// entriesOf returns what an input adds to the transcript, and uses up the notes that wait for it.
// Doing so only now means that a message which is withdrawn from the queue takes no note with it.
func (tx *tx) entriesOf(in waitingInput) ([]transcript.Entry, error) {
	e := in.entry()
	if public, err := tx.takeChatNotes(in); err != nil {
		return nil, err
	} else if public != "" {
		e.Message.Preamble = public + "\n" + e.Message.Preamble
	}
	notes, err := tx.takeNotes(in)
	e.Said = in.Audience().Overheard() && in.Said()
	switch {
	case err != nil || notes == "":
	case e.Said: // guests will see the message, and must not see the notes
		private := llm.UserText(notes)
		private.Synthetic = true
		return []transcript.Entry{transcript.Of(private), e}, nil
	default:
		e.Message.Preamble = notes + "\n\n" + e.Message.Preamble
	}
	return []transcript.Entry{e}, err
}

// takeChatNotes returns the notes that anyone's turn may read.
func (tx *tx) takeChatNotes(in waitingInput) (string, error) {
	if in.Call != nil {
		return "", nil
	}
	return tx.consumeNotes(` WHERE session_key = ? AND line != '' AND kind = ?`, in.SessionKey, NoteChat)
}

// takeNotes returns the notes that were waiting for the owner's next turn when in arrived. Later
// ones stay, since the sender chose the turn's tools without knowing of them.
func (tx *tx) takeNotes(in waitingInput) (string, error) {
	// A turn that is made for other people leaves the notes of a session in which the owner talks too.
	forOthers := in.Options.Public && (in.From.Local || work.Shared(in.SessionKey))
	if !in.From.Owner || in.Call != nil || forOthers {
		return "", nil
	}
	return tx.consumeNotes(` WHERE session_key = ? AND line != '' AND at <= ?`, in.SessionKey, in.acceptedAt)
}

func (tx *tx) consumeNotes(where string, args ...any) (string, error) {
	lines, err := list[string](tx.querier, `SELECT line FROM asides`+where+` ORDER BY n`, args...)
	if err != nil || len(lines) == 0 {
		return "", err
	}
	return strings.Join(lines, "\n\n"), tx.exec(`UPDATE asides SET line = ''`+where, args...)
}
