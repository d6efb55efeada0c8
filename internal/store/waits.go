package store

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"

	"chela/internal/core/llm"
	"chela/internal/core/tool"
	"chela/internal/core/transcript"
	"chela/internal/core/work"
)

const stableCallIDFormat = "call_%d_%d_%d_%s"

// stableCallID returns an id that no other call ever has. A model's own ids are not enough, since servers reuse them.
func stableCallID(runID string, run, entry, position int64) string {
	sum := sha256.Sum256([]byte(runID)) // a run's number may be given out again
	return fmt.Sprintf(stableCallIDFormat, run, entry, position, fmt.Sprintf("%x", sum[:6]))
}

// StableCallID returns the stable id of a run's open call.
func (s *Store) StableCallID(ctx context.Context, runID, callID string) (string, error) {
	var run, entry, position int64
	err := s.reader(ctx).row(`SELECT n, entry_seq, position FROM runs JOIN calls ON calls.run = n
		WHERE runs.id = ? AND calls.id = ? AND calls.state != 'finished'`, runID, callID).scan(&run, &entry, &position)
	if errors.Is(err, ErrNotFound) {
		err = ErrStale
	}
	return stableCallID(runID, run, entry, position), err
}

// FoundCall is the call that has a stable id.
type FoundCall struct {
	RunID, SessionKey, CallID string
	Name, Arguments           string // the arguments are empty once the conversation no longer holds the call
	Open, Answered            bool
}

// FindCall returns the call that has a stable id, or ErrNotFound.
func (s *Store) FindCall(ctx context.Context, name string) (t FoundCall, err error) {
	var run, entry, position int64
	if _, err := fmt.Sscanf(name, stableCallIDFormat, &run, &entry, &position, new(string)); err != nil {
		return t, ErrNotFound
	}
	err = s.reader(ctx).row(`SELECT runs.id, session_key, calls.id, calls.state != 'finished', answer IS NOT NULL, calls.name,
			coalesce((SELECT block.value -> 'arguments' FROM entries, json_each(entries.body, '$.message.content') AS block
				WHERE entries.transcript = (SELECT transcript FROM sessions WHERE sessions.key = runs.session_key)
					AND entries.seq = calls.entry_seq AND block.value ->> 'id' = calls.id), '')
		FROM runs JOIN calls ON calls.run = n WHERE n = ? AND entry_seq = ? AND position = ?`, run, entry, position).
		scan(&t.RunID, &t.SessionKey, &t.CallID, &t.Open, &t.Answered, &t.Name, &t.Arguments)
	if err == nil && stableCallID(t.RunID, run, entry, position) != name {
		return FoundCall{}, ErrNotFound
	}
	return t, err
}

// Wait is the wait of a parked run.
type Wait struct {
	tool.Wait
	SessionKey, RunID, CallID string

	stored string // the text in the database, which tells this wait from a later one of the same call
}

// Waits lists the waits of all parked runs, oldest run first. A damaged one is left out, so that it cannot block the others.
func (s *Store) Waits(ctx context.Context) ([]Wait, error) {
	const query = `SELECT session_key, runs.id, calls.id, question, question FROM runs INDEXED BY runs_active JOIN calls ON calls.run = runs.n
		WHERE runs.state != 'ended' AND calls.state = 'waiting' AND json_valid(question) ORDER BY runs.n`
	waits, err := collect(s.shortRead(ctx), query, nil, func(w *Wait) []any {
		return []any{&w.SessionKey, &w.RunID, &w.CallID, &w.stored, asJSON{&w.Wait}}
	})
	if err != nil {
		return nil, err
	}
	return waits, nil
}

// Parked is a run's wait together with the step that the run is in.
type Parked struct {
	Wait      Wait
	Step      llm.Message       // the model's message that holds the calls
	StableIDs map[string]string // of the calls with neither a result nor an answer, by the model's id
}

// Parked returns a session's parked run, or ErrNotFound.
func (s *Store) Parked(ctx context.Context, key string) (p Parked, err error) {
	p.Wait.SessionKey, p.StableIDs = key, map[string]string{}
	var step transcript.Entry
	err = s.shortRead(ctx).each(`SELECT runs.id, n, entry_seq, position, calls.id, iif(calls.state = 'waiting', question, ''),
			iif(calls.state = 'waiting', (SELECT body FROM entries WHERE seq = entry_seq AND transcript = (SELECT transcript FROM sessions WHERE key = ?1)), NULL)
		FROM runs INDEXED BY runs_active JOIN calls ON calls.run = n
		WHERE session_key = ?1 AND runs.state != 'ended' AND runs.state = 'parked' AND calls.state != 'finished' AND answer IS NULL`,
		[]any{key}, func(scan func(...any) error) error {
			var run, entry, position int64
			var id, wait string
			err := scan(&p.Wait.RunID, &run, &entry, &position, &id, &wait, asJSON{&step})
			if p.StableIDs[id] = stableCallID(p.Wait.RunID, run, entry, position); wait != "" {
				p.Wait.CallID, p.Wait.stored = id, wait
			}
			return err
		})
	if err != nil || step.Message == nil {
		return p, cmp.Or(err, ErrNotFound)
	}
	p.Step = *step.Message
	return p, asJSON{&p.Wait.Wait}.Scan(p.Wait.stored)
}

// endWait moves the waiting call to another state and returns its run. If w has ended already, the transaction fails
// with ErrNotFound.
func (tx *tx) endWait(w Wait, callState string) runRow {
	run, err := activeRun(tx.querier, w.SessionKey)
	tx.check(err)
	if tx.exec(`UPDATE calls SET state = ? WHERE run = ? AND id = ? AND state = 'waiting' AND question = ?`, callState, run.n, w.CallID, w.stored) == 0 {
		tx.check(ErrNotFound)
	}
	return run
}

// Resolve ends a wait and makes its run ready. It commits the answers, which are keyed by call id and
// may be for any open call of the step, together with the rules and the grants that a decision adds.
// If the waiting call gets no answer, it will wait again. Only the first Resolve of a wait counts, and
// a later one returns ErrNotFound.
func (s *Store) Resolve(ctx context.Context, w Wait, answers map[string]tool.Answer, allow []AllowlistRule) error {
	return s.write(ctx, func(tx *tx) error {
		run := tx.endWait(w, "requested")
		for id, answer := range answers {
			tx.exec(`UPDATE calls SET answer = ? WHERE run = ? AND id = ? AND state != 'finished'`, asJSON{answer}, run.n, id)
		}
		if w.Approval != nil {
			tx.addApprovedGrants(*w.Approval, answers[w.CallID].Decision, w.SessionKey)
		}
		for _, rule := range allow {
			tx.exec(insertRule, rule.Agent, rule.Rule, now())
		}
		tx.exec(`UPDATE runs SET state = 'ready' WHERE n = ?`, run.n)
		return nil
	})
}

// GiveUp ends the run that is parked on w. It returns ErrNotFound if w has ended already.
func (s *Store) GiveUp(ctx context.Context, w Wait, outcome work.Outcome) (Changed, error) {
	return writeResult(ctx, s, func(tx *tx) (Changed, error) {
		run := tx.endWait(w, "started") // the model is told that the call may have acted
		return Changed{Interrupted: new(tx.endRun(run, outcome))}, nil
	})
}

// SessionOf returns the key of the session that an input went to, or ErrNotFound.
func (s *Store) SessionOf(ctx context.Context, inputID string) (string, error) {
	return value[string](s.reader(ctx), `SELECT session_key FROM inputs WHERE id = ?`, inputID)
}
