package store

import (
	"context"
	"errors"

	"chela/internal/core/llm"
	"chela/internal/core/work"
)

// NoteChat is the kind of Aside that is about what everyone in a chat could see, such as an edit.
// It goes with anyone's next message.
const NoteChat = "chat"

// NoteKind returns the kind of Aside for a note on a message of the owner's or a guest's. What the
// owner writes outside a group is kept from guests, even if they share the session.
func NoteKind(sessionKey string, owner bool) string {
	if owner && !work.Shared(sessionKey) {
		return NoteNews
	}
	return NoteChat
}

const keptChatNotes = 20 // of each session

// ChatMessage is what became of a message from a chat.
type ChatMessage struct {
	SessionKey     string
	InGroupHistory bool // it was kept as context, and is no input
	Unread         bool // no run has been given it yet
	Command        bool // it was a chat command, which no model reads
}

// FindChatMessage looks for a message among the inputs, by its id there, and among the overheard
// lines, by its key. It returns ErrNotFound if it is neither.
func (s *Store) FindChatMessage(ctx context.Context, inputID, key string) (m ChatMessage, err error) {
	err = s.reader(ctx).row(`SELECT session_key, run_id IS NULL, transcript = 0 FROM inputs WHERE id = ?`, inputID).scan(&m.SessionKey, &m.Unread, &m.Command)
	if errors.Is(err, ErrNotFound) {
		err = s.reader(ctx).row(`SELECT session_key, line != '', 1 FROM overheard WHERE key = ?`, key).scan(&m.SessionKey, &m.Unread, &m.InGroupHistory)
	}
	return m, err
}

// EditGroupHistory replaces an overheard line that no run has been given. An empty line removes it.
func (s *Store) EditGroupHistory(ctx context.Context, key, line string) error {
	return s.write(ctx, func(tx *tx) error {
		return tx.exec(`UPDATE overheard SET line = ? WHERE key = ? AND line != ''`, line, key)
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
			tx.exec(`INSERT INTO asides (key, session_key, kind, at, line) VALUES (?, ?, ?, ?, ?)`, prefix+revision, sessionKey, kind, now(), line),
			tx.exec(`DELETE FROM asides WHERE n IN (SELECT n FROM asides WHERE session_key = ? AND line != '' AND kind = ? ORDER BY n DESC LIMIT -1 OFFSET ?)`,
				sessionKey, kind, keptChatNotes))
	})
}
