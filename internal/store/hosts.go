package store

import (
	"context"
	"time"
)

// HostUse counts how often a session's commands reached a host, and how often they were refused.
type HostUse struct {
	SessionKey string    `json:"sessionKey"`
	Host       string    `json:"host"`
	Reached    int64     `json:"reached"`
	Blocked    int64     `json:"blocked"`
	LastAt     time.Time `json:"lastAt"`
}

// maxHostUses is how many hosts are remembered of those that were reached, and again of those that were only
// refused. A flood of refusals therefore cannot push out the others.
const maxHostUses = 2000

// RecordHosts adds to the counts, and forgets the oldest hosts beyond the limit.
func (s *Store) RecordHosts(ctx context.Context, uses []HostUse) error {
	return s.write(ctx, func(tx *tx) error {
		for _, u := range uses {
			tx.exec(`INSERT INTO host_uses (session_key, host, reached, blocked, last_at) VALUES (?, ?, ?, ?, ?)
				ON CONFLICT DO UPDATE SET reached = reached + excluded.reached, blocked = blocked + excluded.blocked, last_at = excluded.last_at`,
				u.SessionKey, u.Host, u.Reached, u.Blocked, u.LastAt.UnixMilli())
		}
		for _, reached := range []bool{true, false} {
			tx.exec(`DELETE FROM host_uses WHERE rowid IN (SELECT rowid FROM host_uses WHERE (reached > 0) = ? ORDER BY last_at DESC LIMIT -1 OFFSET ?)`,
				reached, maxHostUses)
		}
		return nil
	})
}

// HostUses lists the hosts of one session, or of all if key is empty, the most recent first.
func (s *Store) HostUses(ctx context.Context, key string) ([]HostUse, error) {
	const query = `SELECT session_key, host, reached, blocked, last_at FROM host_uses WHERE ?1 IN ('', session_key) ORDER BY last_at DESC, host`
	return collect(s.reader(ctx), query, []any{key}, func(u *HostUse) []any {
		return []any{&u.SessionKey, &u.Host, &u.Reached, &u.Blocked, asTime{&u.LastAt}}
	})
}
