package store

import (
	"context"
	"errors"

	"chela/internal/core/work"
)

// ChatCursor is a chat, and the key of the last message that was accepted from it.
type ChatCursor struct {
	Chat work.Route
	Key  string
}

// ChatCursors returns the last accepted message of each chat of an account, the most recent first. It reads
// them from the ids of inputs, which are prefix followed by the message's key. Only keys count that are
// a number, or begin with the chat's id and a colon. A chat is forgotten when its runs are pruned or its session is deleted.
func (s *Store) ChatCursors(ctx context.Context, prefix string, limit int) ([]ChatCursor, error) {
	// An input that has left the queue has no route of its own, but only ever joins a run for the same chat.
	const query = `SELECT json_remove(coalesce(runs.input, envelope) -> '$.route', '$.message') AS chat, substr(inputs.id, length(?1) + 1), max(seq)
		FROM inputs LEFT JOIN runs ON runs.id = inputs.run_id
		WHERE seq IN (SELECT seq FROM inputs WHERE id > ?1 AND id < ?1 || char(127) ORDER BY seq DESC LIMIT 10000)
			AND chat IS NOT NULL AND (rtrim(inputs.id, '0123456789.') = ?1 OR instr(inputs.id, ?1 || (chat ->> 'to') || ':') = 1)
		GROUP BY chat ORDER BY max(seq) DESC LIMIT ?2`
	return collect(s.reader(ctx), query, []any{prefix, limit}, func(c *ChatCursor) []any { return []any{asJSON{&c.Chat}, &c.Key, new(int64)} })
}

// ChatMessage says what has become of a message from a chat.
type ChatMessage struct {
	SessionKey     string
	InGroupHistory bool // it was kept as context, and did not become an input
	Unread         bool // no run has been given it yet
	Command        bool // it was a chat command, which no model reads
}

// FindChatMessage looks for a message among the inputs by inputID, and then in the group history by key. It
// returns ErrNotFound if it is in neither.
func (s *Store) FindChatMessage(ctx context.Context, inputID, key string) (m ChatMessage, err error) {
	err = s.reader(ctx).row(`SELECT session_key, run_id IS NULL, transcript = 0 FROM inputs WHERE id = ?`, inputID).scan(&m.SessionKey, &m.Unread, &m.Command)
	if errors.Is(err, ErrNotFound) {
		err = s.reader(ctx).row(`SELECT session_key, line != '', 1 FROM overheard WHERE key = ?`, key).scan(&m.SessionKey, &m.Unread, &m.InGroupHistory)
	}
	return m, err
}

// MoveChat records that a platform has given a chat a new id. A repeat is harmless.
func (s *Store) MoveChat(ctx context.Context, channel, oldID, newID string) error {
	return s.write(ctx, func(tx *tx) error {
		tx.outboxChanged()
		tx.exec(`UPDATE moved_chats SET new_id = ?3 WHERE channel = ?1 AND new_id = ?2`, channel, oldID, newID)
		tx.exec(`INSERT OR IGNORE INTO moved_chats (channel, old_id, new_id) VALUES (?, ?, ?)`, channel, oldID, newID)
		tx.exec(`DELETE FROM moved_chats WHERE channel = ? AND old_id = new_id`, channel)
		return nil
	})
}

// ChatIDs takes any id that a chat has had, and returns its current id and its former ones, oldest first.
func (s *Store) ChatIDs(ctx context.Context, channel, id string) (current string, former []string, err error) {
	current = id
	err = s.reader(ctx).each(`SELECT old_id, new_id FROM moved_chats WHERE channel = ?1
			AND new_id = coalesce((SELECT new_id FROM moved_chats WHERE channel = ?1 AND old_id = ?2), ?2) ORDER BY n`, []any{channel, id},
		func(scan func(...any) error) error {
			former = append(former, "")
			return scan(&former[len(former)-1], &current)
		})
	return current, former, err
}
