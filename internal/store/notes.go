package store

import (
	"context"
	"fmt"
	"strings"

	"chela/internal/core/llm"
	"chela/internal/core/transcript"
	"chela/internal/core/work"
)

// Notifications are messages and notes that are committed in the same transaction as the event that they
// report, such as the end of a job.
type Notifications struct {
	Messages []KeyedMessage
	Notes    []PendingNote
}

// KeyedMessage is a message for the outbox. Only the first message with a given Key is sent.
type KeyedMessage struct {
	Key, RunID string
	work.Outgoing
}

// PendingNote is a line of text for the model, which is added to the session's next message. Only the first
// note with a given Key is kept. Notes are stored in the table asides.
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

// NoteKind returns the kind for a note about a message. A note about what the owner wrote outside a group is
// kept from guests, even if they share the session.
func NoteKind(sessionKey string, owner bool) string {
	if owner && !work.Shared(sessionKey) {
		return NoteNews
	}
	return NoteChat
}

// AddNote commits a note, or returns ErrQueueFull if the session has too many unread ones.
func (s *Store) AddNote(ctx context.Context, a PendingNote) error {
	return s.write(ctx, func(tx *tx) error {
		var waiting int
		if err := tx.row(`SELECT count(*) FROM asides WHERE session_key = ? AND line != '' AND key != ?`, a.SessionKey, a.Key).scan(&waiting); err != nil {
			return err
		} else if waiting >= maxEvents {
			return fmt.Errorf("%w (%d) for the next heartbeat; send it again later", ErrQueueFull, waiting)
		}
		tx.addNote(a, NoteNews, keptNews)
		return nil
	})
}

// AddEditNote tells the model that the message with inputID was edited or deleted. The note is appended to the
// message if that is still queued. Otherwise it goes with the session's next message, and replaces any earlier
// note about the same one. Repeating the last note changes nothing.
func (s *Store) AddEditNote(ctx context.Context, inputID, sessionKey, kind, note string) error {
	prefix, revision := "change:"+inputID+"#", digest(note)
	return s.write(ctx, func(tx *tx) error {
		if tx.exists(`SELECT 1 FROM asides WHERE key = ?`, prefix+revision) {
			return nil
		}
		line := note
		if tx.exec(`UPDATE inputs SET message = json_insert(message, '$.content[#]', json(?)) WHERE id = ? AND run_id IS NULL`,
			asJSON{llm.Text(note)}, inputID) > 0 {
			line = ""
		}
		tx.exec(`DELETE FROM asides WHERE key >= ?1 AND key < ?1 || char(127)`, prefix)
		tx.addNote(PendingNote{Key: prefix + revision, SessionKey: sessionKey, Kind: kind, Line: line}, kind, keptChatNotes)
		return nil
	})
}

// PendingNoteKinds returns the kinds of a session's unread notes.
func (s *Store) PendingNoteKinds(ctx context.Context, sessionKey string) ([]string, error) {
	return list[string](s.reader(ctx), `SELECT DISTINCT kind FROM asides WHERE session_key = ? AND line != ''`, sessionKey)
}

func (tx *tx) addNotifications(t Notifications) {
	for _, m := range t.Messages {
		tx.enqueue(m.Key, m.RunID, m.Outgoing)
	}
	for _, a := range t.Notes {
		tx.addNote(a, NoteNews, keptNews)
	}
}

// addNote adds a note unless its key has been used, and keeps only the session's newest notes of one kind.
func (tx *tx) addNote(n PendingNote, limitedKind string, limit int) {
	tx.exec(`INSERT OR IGNORE INTO asides (key, session_key, kind, at, line) VALUES (?, ?, ?, ?, ?)`, n.Key, n.SessionKey, n.Kind, now(), n.Line)
	tx.exec(`DELETE FROM asides WHERE n IN (SELECT n FROM asides WHERE session_key = ? AND line != '' AND kind = ? ORDER BY n DESC LIMIT -1 OFFSET ?)`,
		n.SessionKey, limitedKind, limit)
}

// entriesOf returns the entries that an input adds to the transcript, and consumes the notes that go with it.
// Notes are consumed this late so that none is lost with an input that is withdrawn from the queue.
func (tx *tx) entriesOf(in waitingInput) []transcript.Entry {
	e := in.entry()
	if public := tx.takeChatNotes(in); public != "" {
		e.Message.Preamble = public + "\n" + e.Message.Preamble
	}
	e.VisibleInChat = in.Audience().OwnerInPublic() && in.VisibleInChat()
	switch notes := tx.takeNotes(in); {
	case notes == "":
	case e.VisibleInChat: // guests will see the message, and must not see the notes
		return []transcript.Entry{syntheticEntry(notes), e}
	default:
		e.Message.Preamble = notes + "\n\n" + e.Message.Preamble
	}
	return []transcript.Entry{e}
}

// takeChatNotes returns the notes that anyone's turn may read.
func (tx *tx) takeChatNotes(in waitingInput) string {
	if in.Call != nil {
		return ""
	}
	return tx.consumeNotes(` WHERE session_key = ? AND line != '' AND kind = ?`, in.SessionKey, NoteChat)
}

// takeNotes consumes the notes that were waiting for the owner's next turn when the input arrived. Later notes
// stay, because the turn's tools were chosen without regard to them.
func (tx *tx) takeNotes(in waitingInput) string {
	// If other people will read the reply, the notes are left for the owner's own next turn in this session.
	forOthers := in.Options.Public && (in.From.Local || work.Shared(in.SessionKey))
	if !in.From.Owner || in.Call != nil || forOthers {
		return ""
	}
	return tx.consumeNotes(` WHERE session_key = ? AND line != '' AND at <= ?`, in.SessionKey, in.acceptedAt)
}

func (tx *tx) consumeNotes(where string, args ...any) string {
	lines, err := list[string](tx.querier, `SELECT line FROM asides`+where+` ORDER BY n`, args...)
	if tx.check(err); len(lines) > 0 {
		tx.exec(`UPDATE asides SET line = ''`+where, args...)
	}
	return strings.Join(lines, "\n\n")
}
