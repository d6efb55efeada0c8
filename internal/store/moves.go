package store

import (
	"context"
	"errors"
)

// MoveChat records that a platform has given a chat a new id. A repeat is harmless.
func (s *Store) MoveChat(ctx context.Context, channel, oldID, newID string) error {
	return s.write(ctx, func(tx *tx) error {
		tx.outboxChanged()
		return errors.Join(
			tx.exec(`UPDATE moved_chats SET new_id = ?3 WHERE channel = ?1 AND new_id = ?2`, channel, oldID, newID),
			tx.exec(`INSERT OR IGNORE INTO moved_chats (channel, old_id, new_id) VALUES (?, ?, ?)`, channel, oldID, newID),
			tx.exec(`DELETE FROM moved_chats WHERE channel = ? AND old_id = new_id`, channel))
	})
}

// ChatIDs returns the id that a chat has today, given any that it has had, and its former ones, oldest first.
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
