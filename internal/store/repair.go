package store

import (
	"context"
	"errors"
	"sort"
	"time"

	"chela/internal/core/transcript"
	"chela/internal/core/work"
)

const gapNote = "[Note from chela: part of the conversation was lost here, because the database was damaged.]"

// Gap is a transcript that has lost entries.
type Gap struct {
	SessionKey string `json:"sessionKey"`
	SessionID  string `json:"sessionId"`
	Lost       int64  `json:"entriesLost"` // a lower bound
}

// Repair makes a database that salvage has rebuilt in dir consistent, and ends the work that was unfinished in it.
func Repair(ctx context.Context, dir string) (gaps []Gap, abandoned []Abandoned, err error) {
	s, err := open(ctx, dir, Options{})
	if err != nil {
		return nil, nil, err
	}
	err = s.write(ctx, func(tx *tx) error {
		gaps = tx.repair()
		abandoned = tx.abandon("the database was damaged before it had finished")
		return nil
	})
	return gaps, abandoned, errors.Join(err, s.Close())
}

// repair restores the references between tables after rows have been lost.
func (tx *tx) repair() (gaps []Gap) {
	lost := asJSON{work.Outcome{Status: work.Failed, Cause: work.CauseCrashed, EndedAt: time.Now(),
		Error: "the outcome of this message was lost when the database was damaged; see the session's transcript"}}
	tx.exec(`DELETE FROM entries WHERE seq < 1 OR transcript < 1`)
	// A transcript's number is also in its entries, its session and its inputs.
	tx.exec(`INSERT OR IGNORE INTO transcripts (n, id, session_key, created_at)
		SELECT n, 'salvaged-' || lower(hex(randomblob(8))), coalesce(key, 'agent:main:salvaged-' || n), ? FROM (
			SELECT n, key, min(trust) FROM (
				SELECT transcript AS n, key, 1 AS trust FROM sessions
				UNION ALL SELECT transcript, session_key, 2 FROM inputs WHERE transcript IN (SELECT transcript FROM entries)
				UNION ALL SELECT DISTINCT transcript, NULL, 3 FROM entries)
			GROUP BY n)`, now())
	tx.exec(`INSERT INTO sessions (key, transcript, updated_at)
		SELECT session_key, max(n), max(created_at) FROM transcripts WHERE session_key != '' GROUP BY session_key
		ON CONFLICT (key) DO UPDATE SET transcript = excluded.transcript`)
	tx.exec(`DELETE FROM sessions WHERE key NOT IN (SELECT session_key FROM transcripts)`)
	// The number of a lost run may be given out again.
	tx.exec(`DELETE FROM calls WHERE run NOT IN (SELECT n FROM runs)`)
	tx.exec(`DELETE FROM model_calls WHERE run NOT IN (SELECT n FROM runs)`)
	// Every known id needs an input and an outcome, so that a repeated message neither runs again nor waits for ever.
	tx.exec(`UPDATE inputs SET run_id = id WHERE run_id IS NULL AND id IN (SELECT id FROM runs)`)
	tx.exec(`INSERT OR IGNORE INTO runs (id, session_key, state, started_at, input, outcome)
		SELECT run_id, session_key, 'ended', accepted_at, '{}', json_set(?, '$.runId', run_id, '$.sessionKey', session_key)
		FROM inputs WHERE run_id IS NOT NULL ORDER BY seq`, lost)
	tx.exec(`INSERT INTO inputs (id, session_key, transcript, accepted_at, waited, run_id, envelope)
		SELECT id, session_key, 0, started_at, 0, id, '{}' FROM runs WHERE id NOT IN (SELECT id FROM inputs)`)
	uneven, err := listSessions(tx.querier, allTranscripts+`WHERE t.n IN (`+unevenTranscripts+`)`)
	tx.check(err)
	for _, session := range uneven {
		if lost := tx.renumber(session); lost > 0 {
			gaps = append(gaps, Gap{SessionKey: session.Key, SessionID: session.ID, Lost: lost})
		}
	}
	return gaps
}

// renumber rewrites a transcript with consecutive numbers and a note in each gap, and recomputes its counters.
func (tx *tx) renumber(session Session) (lost int64) {
	var entries []transcript.Entry
	var last int64
	noteGap := func(next int64) {
		if next > last+1 {
			e := syntheticEntry(gapNote)
			e.Seq, lost = next-1, lost+next-1-last
			entries = append(entries, e)
		}
	}
	err := tx.each(`SELECT body, seq FROM entries WHERE transcript = ? ORDER BY seq`, []any{session.transcript}, func(scan func(...any) error) error {
		var e transcript.Entry
		err := scan(asJSON{&e}, &e.Seq)
		noteGap(e.Seq)
		entries, last = append(entries, e), e.Seq
		return err
	})
	tx.check(err)
	noteGap(session.Entries + 1)
	tx.exec(`DELETE FROM entries WHERE transcript = ?`, session.transcript)
	tx.exec(`UPDATE transcripts SET last_seq = 0, live_from = 1, compactions = 0, context_tokens = 0,
			input_tokens = 0, output_tokens = 0, cost = 0 WHERE n = ?`, session.transcript)
	moved := func(seq int64) int64 {
		return 1 + int64(sort.Search(len(entries), func(i int) bool { return entries[i].Seq >= seq }))
	}
	for _, e := range entries {
		if e.Compaction != nil {
			e.Compaction.FirstKept = moved(e.Compaction.FirstKept)
		}
		if e.Trim != nil {
			e.Trim.From, e.Trim.To = moved(e.Trim.From), moved(e.Trim.To)
		}
		tx.appendEntry(session, e.RunID, e)
	}
	tx.exec(`UPDATE sessions SET updated_at = ? WHERE key = ?`, session.UpdatedAt.UnixMilli(), session.Key)
	return lost
}
