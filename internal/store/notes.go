package store

import (
	"cmp"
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
	// Untrusted is the source of any untrusted text in the line. The session is marked when it is told.
	Untrusted string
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
	// keptEnds is as many commands as a session can run, since one crash or stop ends them all.
	keptEnds = 64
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
// note about the same one. Repeating the last note changes nothing. The note's Key is not used.
func (s *Store) AddEditNote(ctx context.Context, inputID string, note PendingNote) error {
	prefix := "change:" + inputID + "#"
	note.Key = prefix + digest(note.Line)
	return s.write(ctx, func(tx *tx) error {
		if tx.exists(`SELECT 1 FROM asides WHERE key = ?`, note.Key) {
			return nil
		}
		if tx.exec(`UPDATE inputs SET message = json_insert(message, '$.content[#]', json(?)) WHERE id = ? AND run_id IS NULL`,
			asJSON{llm.Text(note.Line)}, inputID) > 0 {
			note.Line = ""
		}
		tx.exec(`DELETE FROM asides WHERE key >= ?1 AND key < ?1 || char(127)`, prefix)
		tx.addNote(note, note.Kind, keptChatNotes)
		return nil
	})
}

// PendingNoteKinds returns the kinds of a session's unread notes.
func (s *Store) PendingNoteKinds(ctx context.Context, sessionKey string) ([]string, error) {
	return list[string](s.reader(ctx), `SELECT DISTINCT kind FROM asides WHERE session_key = ? AND line != ''`, sessionKey)
}

// PassJobEvents gives the events of jobs that wait in one session to another. The first keeps them as news.
func (s *Store) PassJobEvents(ctx context.Context, from, to string) error {
	const waiting = ` WHERE session_key = ?1 AND line != '' AND kind = ?2 AND key GLOB 'cron:*'`
	if found, err := value[bool](s.reader(ctx), `SELECT EXISTS (SELECT 1 FROM asides`+waiting+`)`, from, NoteEvent); !found {
		return err
	}
	return s.write(ctx, func(tx *tx) error {
		tx.exec(`INSERT OR IGNORE INTO asides (key, session_key, kind, at, line, untrusted)
			SELECT key || ':passed', ?3, kind, at, line, untrusted FROM asides`+waiting+` ORDER BY n`, from, NoteEvent, to)
		tx.exec(`UPDATE asides SET kind = ?3, line = '[Your heartbeat was given this] ' || line`+waiting, from, NoteEvent, NoteNews)
		return nil
	})
}

func (tx *tx) addNotifications(t Notifications) {
	for _, m := range t.Messages {
		tx.enqueue(m.Key, m.RunID, m.Outgoing)
	}
	for _, a := range t.Notes {
		tx.addNote(a, NoteNews, keptNews)
	}
}

// addNote adds a note unless its key has been used, and keeps only the session's newest notes of one kind. The ends of
// background commands are counted apart, so that they and other notes do not push each other out.
func (tx *tx) addNote(n PendingNote, limitedKind string, limit int) {
	tx.exec(`INSERT OR IGNORE INTO asides (key, session_key, kind, at, line, untrusted) VALUES (?, ?, ?, ?, ?, ?)`,
		n.Key, n.SessionKey, n.Kind, now(), n.Line, n.Untrusted)
	tx.exec(`DELETE FROM asides WHERE n IN (SELECT n FROM asides WHERE session_key = ? AND line != '' AND kind = ?
		AND (instr(key, ?) = 1) = ? ORDER BY n DESC LIMIT -1 OFFSET ?)`,
		n.SessionKey, limitedKind, endNotePrefix, strings.HasPrefix(n.Key, endNotePrefix), limit)
}

// entriesOf returns the entries that an input adds to the transcript, and consumes the notes that go with it.
// Notes are consumed this late so that none is lost with an input that is withdrawn from the queue.
func (tx *tx) entriesOf(in waitingInput) []transcript.Entry {
	e := in.entry()
	if public := tx.takeChatNotes(in, e.Message); public != "" {
		e.Message.Preamble = public + "\n" + e.Message.Preamble
	}
	e.VisibleInChat = in.Audience().OwnerInPublic() && in.VisibleInChat()
	switch notes := tx.takeNotes(in, e.Message); {
	case notes == "":
	case e.VisibleInChat: // guests will see the message, and must not see the notes
		return []transcript.Entry{syntheticEntry(notes), e}
	default:
		e.Message.Preamble = notes + "\n\n" + e.Message.Preamble
	}
	return []transcript.Entry{e}
}

// takeChatNotes returns the notes that anyone's turn may read.
func (tx *tx) takeChatNotes(in waitingInput, m *llm.Message) string {
	if in.Direct() {
		return ""
	}
	return tx.consumeNotes(m, ` WHERE session_key = ? AND line != '' AND kind = ?`, in.SessionKey, NoteChat)
}

// takeNotes consumes the notes that were waiting for the owner's next turn when the input arrived. Later notes
// stay, because the turn's tools were chosen without regard to them.
func (tx *tx) takeNotes(in waitingInput, m *llm.Message) string {
	// If other people will read the reply, the notes are left for the owner's own next turn in this session.
	forOthers := in.Options.Public && (in.From.Local || work.Shared(in.SessionKey))
	if !in.From.Owner || in.Direct() || forOthers {
		return ""
	}
	return tx.consumeNotes(m, ` WHERE session_key = ? AND line != '' AND at <= ?`, in.SessionKey, in.acceptedAt)
}

// consumeNotes returns the text of some notes, and passes their mark on to m, the message that they go with.
func (tx *tx) consumeNotes(m *llm.Message, where string, args ...any) string {
	notes, err := collect(tx.querier, `SELECT line, untrusted FROM asides`+where+` ORDER BY n`, args,
		func(n *PendingNote) []any { return []any{&n.Line, &n.Untrusted} })
	if tx.check(err); len(notes) > 0 {
		tx.exec(`UPDATE asides SET line = ''`+where, args...)
	}
	var lines []string
	for _, n := range notes {
		lines, m.Untrusted = append(lines, n.Line), cmp.Or(m.Untrusted, n.Untrusted)
	}
	return strings.Join(lines, "\n\n")
}
