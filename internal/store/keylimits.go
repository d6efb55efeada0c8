package store

import (
	"context"
	"errors"
	"time"

	"chela/internal/core/work"
)

// KeyLimits returns what has been learnt of a model on one key, or the zero value.
func (s *Store) KeyLimits(ctx context.Context, scope string) (limits work.KeyLimits, err error) {
	err = s.shortRead(ctx).row(`SELECT limits FROM key_limits WHERE scope = ? AND until > ?`, scope, time.Now().UnixMilli()).scan(asJSON{&limits})
	if errors.Is(err, ErrNotFound) {
		err = nil
	}
	return limits, err
}

// SetKeyLimits records limits, and forgets those that have expired.
func (s *Store) SetKeyLimits(ctx context.Context, scope string, limits work.KeyLimits) error {
	return s.write(ctx, func(tx *tx) error {
		if err := tx.exec(`DELETE FROM key_limits WHERE until <= ?`, time.Now().UnixMilli()); err != nil {
			return err
		}
		return tx.exec(`INSERT OR REPLACE INTO key_limits VALUES (?, ?, ?)`, scope, limits.Until.UnixMilli(), asJSON{limits})
	})
}
