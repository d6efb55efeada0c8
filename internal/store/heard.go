package store

import (
	"context"

	"chela/internal/core/work"
)

// ChatCursor is a chat, and the key of the last message that was accepted from it.
type ChatCursor struct {
	Chat work.Route
	Key  string
}

// ChatCursors lists the chats of the inputs whose id is prefix and then their key, which is a number,
// alone or after the chat's id and a colon. The most recent comes first.
// A chat is forgotten when its runs are pruned or its session is deleted.
func (s *Store) ChatCursors(ctx context.Context, prefix string, limit int) (all []ChatCursor, err error) {
	// An input that has left the queue has no route of its own, but only ever joins a run for the same chat.
	const query = `SELECT json_remove(coalesce(runs.input, envelope) -> '$.route', '$.message') AS chat, substr(inputs.id, length(?1) + 1), max(seq)
		FROM inputs LEFT JOIN runs ON runs.id = inputs.run_id
		WHERE seq IN (SELECT seq FROM inputs WHERE id > ?1 AND id < ?1 || char(127) ORDER BY seq DESC LIMIT 10000)
			AND chat IS NOT NULL AND rtrim(inputs.id, '0123456789.') IN (?1, ?1 || (chat ->> 'to') || ':')
		GROUP BY chat ORDER BY max(seq) DESC LIMIT ?2`
	err = s.reader(ctx).each(query, []any{prefix, limit}, func(scan func(...any) error) error {
		var h ChatCursor
		err := scan(asJSON{&h.Chat}, &h.Key, new(int64))
		all = append(all, h)
		return err
	})
	return all, err
}

// GroupHistoryReaches reports whether a session has overheard the message with key, which ends in a number, or a later one.
func (s *Store) GroupHistoryReaches(ctx context.Context, sessionKey, key string) (yes bool, err error) {
	err = s.reader(ctx).row(`SELECT count(*) > 0 FROM overheard WHERE session_key = ? AND (length(key), key) >= (length(?2), ?2)`, sessionKey, key).scan(&yes)
	return yes, err
}

// HasDelivery reports whether the outbox has been given something under key.
func (s *Store) HasDelivery(ctx context.Context, key string) (yes bool, err error) {
	err = s.reader(ctx).row(`SELECT count(*) > 0 FROM outbox WHERE key = ?`, key).scan(&yes)
	return yes, err
}
