package store

import "time"

// Prune forgets the runs that began before cutoff and have ended, with their inputs' ids, and the
// cooldowns that ran out before it. Conversations and usage stay.
func (s *Store) Prune(cutoff time.Time) error {
	// Runs are numbered in the order that they began, so only the oldest few need a look.
	const old = `(SELECT n, id FROM (SELECT n, id, state, started_at FROM runs ORDER BY n LIMIT 500) WHERE state = 'ended' AND started_at < ?1)`
	for pruned := int64(1); pruned > 0; {
		err := s.write(func(tx *tx) (err error) {
			for _, statement := range []string{
				`DELETE FROM cooldowns WHERE until < ?1`,
				`DELETE FROM outbox WHERE n IN (SELECT n FROM outbox ORDER BY n LIMIT 5000) AND state != 'pending' AND created_at < ?1`,
				`DELETE FROM snapshots WHERE used_at < ?1 - 86400000`,
				`DELETE FROM inputs WHERE run_id IN (SELECT id FROM ` + old + `)`,
				`DELETE FROM calls WHERE run IN (SELECT n FROM ` + old + `)`,
				`DELETE FROM model_calls WHERE run IN (SELECT n FROM ` + old + `)`,
				`DELETE FROM runs WHERE n IN (SELECT n FROM ` + old + `)`,
			} {
				if pruned, err = tx.update(statement, cutoff.UnixMilli()); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// UsedBytes is how much of the file holds anything. SQLite fills the rest before the file grows.
func (s *Store) UsedBytes() (used int64, err error) {
	err = s.reader().row(`SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size`).scan(&used)
	return used, err
}
