package store

import (
	"context"
	"time"
)

// AllowlistRule is a rule of an agent's allowlist.
type AllowlistRule struct {
	Agent, Rule string
	AddedAt     time.Time
}

func (tx *tx) allow(a AllowlistRule) error {
	return tx.exec(`INSERT OR IGNORE INTO allowlist (agent, rule, added_at) VALUES (?, ?, ?)`, a.Agent, a.Rule, now())
}

// Allow adds a rule to an allowlist.
func (s *Store) Allow(ctx context.Context, a AllowlistRule) error {
	return s.write(ctx, func(tx *tx) error { return tx.allow(a) })
}

// Disallow takes a rule out of an allowlist.
func (s *Store) Disallow(ctx context.Context, a AllowlistRule) error {
	return s.write(ctx, func(tx *tx) error {
		return tx.exec(`DELETE FROM allowlist WHERE agent = ? AND rule = ?`, a.Agent, a.Rule)
	})
}

// AllowlistRules lists the rules of every allowlist, oldest first.
func (s *Store) AllowlistRules(ctx context.Context) (all []AllowlistRule, err error) {
	err = s.reader(ctx).each(`SELECT agent, rule, added_at FROM allowlist ORDER BY rowid`, nil, func(scan func(...any) error) error {
		var a AllowlistRule
		var at int64
		err := scan(&a.Agent, &a.Rule, &at)
		a.AddedAt = fromMillis(at)
		all = append(all, a)
		return err
	})
	return all, err
}
