package store

import (
	"context"
)

// AddGroupHistory keeps a group message that was not addressed to the agent, as context for its next turn
// there. Only the newest limit messages are kept.
func (s *Store) AddGroupHistory(ctx context.Context, sessionKey, key, line string, limit int) error {
	return s.write(ctx, func(tx *tx) error {
		tx.exec(`INSERT OR IGNORE INTO overheard (session_key, key, line) VALUES (?, ?, ?)`, sessionKey, key, line)
		tx.exec(`DELETE FROM overheard WHERE n IN (SELECT n FROM overheard WHERE session_key = ? ORDER BY n DESC LIMIT -1 OFFSET ?)`, sessionKey, limit)
		return nil
	})
}

// GroupHistory returns a session's kept group messages that no turn has read yet, oldest first.
func (s *Store) GroupHistory(ctx context.Context, sessionKey string) ([]string, error) {
	return list[string](s.reader(ctx), `SELECT line FROM overheard WHERE session_key = ? AND line != '' ORDER BY n`, sessionKey)
}

// GroupHistoryReaches reports whether a session's group history has the message with this key or a later one.
// Keys end in a number that grows.
func (s *Store) GroupHistoryReaches(ctx context.Context, sessionKey, key string) (bool, error) {
	return value[bool](s.reader(ctx), `SELECT count(*) > 0 FROM overheard WHERE session_key = ? AND (length(key), key) >= (length(?2), ?2)`, sessionKey, key)
}

// EditGroupHistory replaces the text of a kept message that no turn has read yet. An empty line removes the
// text.
func (s *Store) EditGroupHistory(ctx context.Context, key, line string) error {
	return s.exec(ctx, `UPDATE overheard SET line = ? WHERE key = ? AND line != ''`, line, key)
}

// ClearGroupHistory removes the text of the messages that a turn has been given. Their keys stay, so that a
// message which is delivered again is recognised.
func (s *Store) ClearGroupHistory(ctx context.Context, sessionKey string) error {
	return s.exec(ctx, `UPDATE overheard SET line = '' WHERE session_key = ?`, sessionKey)
}
