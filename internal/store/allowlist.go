package store

import (
	"context"
)

// AllowlistRule is a rule of an agent's allowlist.
type AllowlistRule struct{ Agent, Rule string }

const insertRule = `INSERT OR IGNORE INTO allowlist (agent, rule, added_at) VALUES (?, ?, ?)`

// Allow adds a rule to an allowlist.
func (s *Store) Allow(ctx context.Context, a AllowlistRule) error {
	return s.exec(ctx, insertRule, a.Agent, a.Rule, now())
}

// Disallow takes a rule out of an allowlist.
func (s *Store) Disallow(ctx context.Context, a AllowlistRule) error {
	return s.write(ctx, func(tx *tx) error {
		tx.withdraw("rule", `agent = ? AND rule = ?`, a.Agent, a.Rule)
		return nil
	})
}

// AllowlistRules lists the rules of every allowlist, oldest first.
func (s *Store) AllowlistRules(ctx context.Context) ([]AllowlistRule, error) {
	const query = `SELECT agent, rule FROM allowlist ORDER BY rowid`
	return collect(s.reader(ctx), query, nil, func(a *AllowlistRule) []any { return []any{&a.Agent, &a.Rule} })
}
