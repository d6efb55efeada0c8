package store

import (
	"context"
	"errors"
)

// AddGroupHistory keeps a line of a group's talk for the agent's next turn there, and at most limit in all.
func (s *Store) AddGroupHistory(ctx context.Context, sessionKey, key, line string, limit int) error {
	return s.write(ctx, func(tx *tx) error {
		return errors.Join(
			tx.exec(`INSERT OR IGNORE INTO overheard (session_key, key, line) VALUES (?, ?, ?)`, sessionKey, key, line),
			tx.exec(`DELETE FROM overheard WHERE n IN (SELECT n FROM overheard WHERE session_key = ? ORDER BY n DESC LIMIT -1 OFFSET ?)`, sessionKey, limit))
	})
}

// GroupHistory returns the lines that have been kept for a session, oldest first.
func (s *Store) GroupHistory(ctx context.Context, sessionKey string) ([]string, error) {
	return list[string](s.reader(ctx), `SELECT line FROM overheard WHERE session_key = ? AND line != '' ORDER BY n`, sessionKey)
}

// GroupHistoryReaches reports whether a session has overheard the message with key, which ends in a number, or a later one.
func (s *Store) GroupHistoryReaches(ctx context.Context, sessionKey, key string) (bool, error) {
	return value[bool](s.reader(ctx), `SELECT count(*) > 0 FROM overheard WHERE session_key = ? AND (length(key), key) >= (length(?2), ?2)`, sessionKey, key)
}

// EditGroupHistory replaces an overheard line that no run has been given. An empty line removes it.
func (s *Store) EditGroupHistory(ctx context.Context, key, line string) error {
	return s.exec(ctx, `UPDATE overheard SET line = ? WHERE key = ? AND line != ''`, line, key)
}

// ClearGroupHistory is for lines that a turn has been given. Their keys stay, to recognise a repeat.
func (s *Store) ClearGroupHistory(ctx context.Context, sessionKey string) error {
	return s.exec(ctx, `UPDATE overheard SET line = '' WHERE session_key = ?`, sessionKey)
}
