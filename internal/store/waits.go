package store

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"

	"chela/internal/core/llm"
	"chela/internal/core/transcript"
	"chela/internal/core/work"
)

const stableCallIDFormat = "call_%d_%d_%d_%s"

// stableCallID names one call for good. A model's own ids will not do, since servers reuse them.
func stableCallID(runID string, run, entry, position int64) string {
	sum := sha256.Sum256([]byte(runID)) // a run's number may be given out again
	return fmt.Sprintf(stableCallIDFormat, run, entry, position, fmt.Sprintf("%x", sum[:6]))
}

// StableCallID returns the lasting name of a run's open call.
func (s *Store) StableCallID(ctx context.Context, runID, callID string) (string, error) {
	var run, entry, position int64
	err := s.reader(ctx).row(`SELECT n, entry_seq, position FROM runs JOIN calls ON calls.run = n
		WHERE runs.id = ? AND calls.id = ? AND calls.state != 'finished'`, runID, callID).scan(&run, &entry, &position)
	if errors.Is(err, ErrNotFound) {
		err = ErrStale
	}
	return stableCallID(runID, run, entry, position), err
}

// FoundCall is the call that a ticket names.
type FoundCall struct {
	RunID, SessionKey, CallID string
	Name, Arguments           string // the arguments are empty once the conversation no longer holds the call
	Open, Answered            bool
}

// FindCall returns the call that a ticket names, or ErrNotFound.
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

// Parked is a run that waits, with the step that it is in.
type Parked struct {
	Question
	RunID     string
	Step      llm.Message       // the model's message that holds the calls
	StableIDs map[string]string // of the calls with neither a result nor an answer, by id
}

// Parked returns a session's parked run, or ErrNotFound.
func (s *Store) Parked(ctx context.Context, key string) (p Parked, err error) {
	p.SessionKey, p.StableIDs = key, map[string]string{}
	var step transcript.Entry
	err = s.shortRead(ctx).each(`SELECT runs.id, n, entry_seq, position, calls.id, calls.state = 'waiting', coalesce(question, ''),
			iif(calls.state = 'waiting', (SELECT body FROM entries WHERE seq = entry_seq AND transcript = (SELECT transcript FROM sessions WHERE key = ?1)), NULL)
		FROM runs INDEXED BY runs_active JOIN calls ON calls.run = n
		WHERE session_key = ?1 AND runs.state != 'ended' AND runs.state = 'parked' AND calls.state != 'finished' AND answer IS NULL`,
		[]any{key}, func(scan func(...any) error) error {
			var run, entry, position int64
			var id, question string
			var waiting bool
			err := scan(&p.RunID, &run, &entry, &position, &id, &waiting, &question, asJSON{&step})
			if p.StableIDs[id] = stableCallID(p.RunID, run, entry, position); waiting {
				p.CallID, p.Body = id, json.RawMessage(question)
			}
			return err
		})
	if err != nil || step.Message == nil {
		return p, cmp.Or(err, ErrNotFound)
	}
	p.Step = *step.Message
	return p, nil
}

// runWaitingFor returns the run that waits for q, or ErrNotFound.
func (tx *tx) runWaitingFor(q Question) (runRow, error) {
	run, err := activeRun(tx.querier, q.SessionKey)
	if err == nil {
		err = tx.row(`SELECT 1 FROM calls WHERE run = ? AND id = ? AND state = 'waiting' AND question = ?`, run.n, q.CallID, string(q.Body)).scan(new(int))
	}
	return run, err
}

// AnswerCalls gives answers, by call id, to the step that asked q, and makes its run ready. If the
// call that asked is not among them it asks again. It returns ErrNotFound unless q is still waiting.
func (s *Store) AnswerCalls(ctx context.Context, q Question, answers map[string]json.RawMessage) error {
	return s.write(ctx, func(tx *tx) error {
		run, err := tx.runWaitingFor(q)
		if err != nil {
			return err
		}
		for id, answer := range answers {
			if err := tx.exec(`UPDATE calls SET answer = ? WHERE run = ? AND id = ? AND state != 'finished'`, string(answer), run.n, id); err != nil {
				return err
			}
		}
		if err := tx.moveCall(run.n, q.CallID, "requested"); err != nil {
			return err
		}
		return tx.exec(`UPDATE runs SET state = 'ready' WHERE n = ?`, run.n)
	})
}

// GiveUp ends the run that waits for q. It returns ErrNotFound unless q is still waiting.
func (s *Store) GiveUp(ctx context.Context, q Question, outcome work.Outcome) (c Changed, err error) {
	err = s.write(ctx, func(tx *tx) error {
		run, err := tx.runWaitingFor(q)
		if err != nil {
			return err
		}
		if err := tx.moveCall(run.n, q.CallID, "started"); err != nil { // whoever was asked may have acted
			return err
		}
		ended, err := tx.endRun(run, outcome)
		c.Interrupted = &ended
		return err
	})
	return c, err
}

// SessionOf returns the key of the session that an input went to, or ErrNotFound.
func (s *Store) SessionOf(ctx context.Context, inputID string) (key string, err error) {
	err = s.reader(ctx).row(`SELECT session_key FROM inputs WHERE id = ?`, inputID).scan(&key)
	return key, err
}
