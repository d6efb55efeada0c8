package store

import (
	"context"

	"chela/internal/core/work"
)

// Cooldowns returns, by scope, the keys and models that have failed and not worked since. They are stored so
// that one-shot commands also skip a model that is down.
func (s *Store) Cooldowns(ctx context.Context) (map[string]work.Cooldown, error) {
	cooldowns := map[string]work.Cooldown{}
	err := s.shortRead(ctx).each(`SELECT scope, until, failures, cause FROM cooldowns`, nil, func(scan func(...any) error) error {
		var scope string
		var c work.Cooldown
		err := scan(&scope, asTime{&c.Until}, &c.Failures, &c.Cause)
		cooldowns[scope] = c
		return err
	})
	return cooldowns, err
}

// SetCooldown records a cooldown. The zero Cooldown lifts it.
func (s *Store) SetCooldown(ctx context.Context, scope string, c work.Cooldown) error {
	if c.Failures == 0 {
		return s.exec(ctx, `DELETE FROM cooldowns WHERE scope = ?`, scope)
	}
	return s.exec(ctx, `INSERT OR REPLACE INTO cooldowns VALUES (?, ?, ?, ?)`, scope, c.Until.UnixMilli(), c.Failures, c.Cause)
}

// KeyLimits returns the limits that a provider's errors have revealed for one model on one key, or the zero
// value.
func (s *Store) KeyLimits(ctx context.Context, scope string) (limits work.KeyLimits, err error) {
	err = s.shortRead(ctx).row(`SELECT limits FROM key_limits WHERE scope = ? AND until > ?`, scope, now()).scan(asJSON{&limits})
	return limits, IgnoreNotFound(err)
}

// SetKeyLimits records limits, and forgets those that have expired.
func (s *Store) SetKeyLimits(ctx context.Context, scope string, limits work.KeyLimits) error {
	return s.write(ctx, func(tx *tx) error {
		tx.exec(`DELETE FROM key_limits WHERE until <= ?`, now())
		tx.exec(`INSERT OR REPLACE INTO key_limits VALUES (?, ?, ?)`, scope, limits.Until.UnixMilli(), asJSON{limits})
		return nil
	})
}
