package store

import (
	"context"
	"errors"

	"chela/internal/core/work"
)

// ErrCurrent refuses to treat the conversation that a session is in as an earlier one.
var ErrCurrent = errors.New("that is the session's current conversation")

// endedAt is an SQL expression for the time at which a reset replaced the transcript t.
const endedAt = `(SELECT created_at FROM transcripts later WHERE later.session_key = t.session_key AND later.n > t.n ORDER BY later.n LIMIT 1)`

// conversations is Sessions for a filter that includes the conversations from before a reset. It leaves out those in
// which nothing was said. The UpdatedAt of an earlier conversation is the time of the reset.
func (s *Store) conversations(ctx context.Context, f SessionFilter) (page []Session, total int, err error) {
	const usedAt = `iif(t.n = s.transcript, s.updated_at, ` + endedAt + `)`
	const from = `FROM transcripts t CROSS JOIN sessions s ON s.key = t.session_key WHERE (t.n = s.transcript OR t.last_seq > 0)
		AND substr(s.key, 1, length(?1)) = ?1 AND ` + usedAt + ` >= ?2 AND (?3 OR s.archived_at = 0) `
	q, args := s.reader(ctx), []any{f.keyPrefix(), f.Since.UnixMilli(), f.Archived}
	if total, err = value[int](q, `SELECT count(*) `+from, args...); err != nil {
		return nil, 0, err
	}
	const query = sessionColumns + `, ` + usedAt + ` AS used_at ` + from + `ORDER BY used_at DESC, t.n DESC LIMIT ?4 OFFSET ?5`
	page, err = collect(q, query, append(args, f.sqlLimit(), f.Offset), func(s *Session) []any { return append(s.columns(), asTime{&s.UpdatedAt}) })
	return page, total, err
}

func (f SessionFilter) keyPrefix() string {
	if f.Agent == "" {
		return ""
	}
	return work.SessionKey(f.Agent, "")
}

func (f SessionFilter) sqlLimit() int {
	if f.Limit <= 0 {
		return -1
	}
	return f.Limit
}

// DeleteEarlier erases one conversation from before a reset, and leaves its session as it is. It returns the
// conversation, and the ids of its runs.
func (s *Store) DeleteEarlier(ctx context.Context, id string) (deleted Session, runs []string, err error) {
	err = s.write(ctx, func(tx *tx) (err error) {
		if deleted, err = findTranscript(tx.querier, id); err != nil {
			return err
		} else if !deleted.Earlier {
			return ErrCurrent
		}
		s.cache.take(deleted.transcript, 0)
		runs = s.eraseTranscript(tx, deleted.transcript)
		return nil
	})
	return deleted, runs, err
}

// itsRuns is the SQL for the runs of the earlier transcript that is its argument. The answer to a chat command names no
// transcript, so it goes by its time.
const itsRuns = `FROM runs WHERE n IN (SELECT r.n FROM transcripts t CROSS JOIN runs r USING (session_key) WHERE t.n = ? AND r.state = 'ended'
	AND coalesce(r.outcome ->> 'sessionId' = t.id, r.started_at BETWEEN t.created_at AND ` + endedAt + `))`

// eraseTranscript erases a transcript that is no longer current, with the text that its runs have left in their records,
// in the outbox and in background commands. It returns the ids of those runs.
func (s *Store) eraseTranscript(tx *tx, n int64) []string {
	runs, err := list[string](tx.querier, `SELECT id `+itsRuns, n)
	tx.check(err)
	s.eraseUnsent(tx, `run_id IN (SELECT id `+itsRuns+`)`, n)
	tx.erase(n,
		`DELETE FROM background_commands WHERE NOT `+isOpen+` AND id IN (SELECT c.id FROM transcripts t CROSS JOIN background_commands c
			USING (session_key) WHERE t.n = ? AND c.started_at BETWEEN t.created_at AND `+endedAt+`)`,
		`DELETE FROM calls WHERE run IN (SELECT n `+itsRuns+`)`,
		`UPDATE runs SET input = '{}', outcome = json_remove(outcome, '$.reply', '$.compaction') WHERE n IN (SELECT n `+itsRuns+`)`,
		// These are the session's own snapshots from the transcript's time, but for those that another one still uses.
		`DELETE FROM snapshots WHERE hash IN (SELECT hash FROM transcripts t JOIN snapshots USING (session_key)
			WHERE t.n = ? AND used_at >= t.created_at AND used_at < `+endedAt+`
			AND NOT EXISTS (SELECT 1 FROM transcripts o WHERE o.session_key = t.session_key AND o.n != t.n AND instr(o.prefix, hash)))`,
		`DELETE FROM entries WHERE transcript = ?`,
		`DELETE FROM grants WHERE transcript = ?`,
		`DELETE FROM transcripts WHERE n = ?`,
	)
	return runs
}
