package store

import (
	"context"
	"errors"
	"time"
)

// BeginCommand commits that the chat command in the input with this id is about to act. It reports
// false if that was committed before, so the command may have acted already.
func (s *Store) BeginCommand(ctx context.Context, id string) (first bool, err error) {
	const kept = 30 * 24 * time.Hour // as long as the ids of inputs
	err = s.write(ctx, func(tx *tx) error {
		added, err := tx.update(`INSERT OR IGNORE INTO commands VALUES (?, ?)`, id, now())
		first = added > 0
		return errors.Join(err, tx.exec(`DELETE FROM commands WHERE started_at < ?`, now()-kept.Milliseconds()))
	})
	return first, err
}
