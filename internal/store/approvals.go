package store

import (
	"context"
	"encoding/json"
	"time"
)

// Question is what a parked run waits to be told.
type Question struct {
	SessionKey, CallID string
	Body               json.RawMessage
}

// Questions lists the questions of all parked runs, oldest run first.
func (s *Store) Questions(ctx context.Context) (questions []Question, err error) {
	err = s.shortRead(ctx).each(`SELECT runs.session_key, calls.id, calls.question FROM runs INDEXED BY runs_active JOIN calls ON calls.run = runs.n
		WHERE runs.state != 'ended' AND calls.state = 'waiting' ORDER BY runs.n`, nil, func(scan func(...any) error) error {
		var q Question
		var body string
		err := scan(&q.SessionKey, &q.CallID, &body)
		q.Body = json.RawMessage(body)
		questions = append(questions, q)
		return err
	})
	return questions, err
}

// AllowlistRule is a rule of an agent's allowlist.
type AllowlistRule struct {
	Agent, Rule string
	AddedAt     time.Time
}

// Decide answers a question, and commits with the answer what it allows from now on. It returns
// ErrNotFound unless that very question is still waiting, so only the first decision counts.
func (s *Store) Decide(ctx context.Context, q Question, answer json.RawMessage, allow []AllowlistRule) error {
	return s.write(ctx, func(tx *tx) error {
		run, err := activeRun(tx.querier, q.SessionKey)
		if err != nil {
			return err
		}
		changed, err := tx.update(`UPDATE calls SET state = 'requested', answer = ? WHERE run = ? AND id = ? AND state = 'waiting' AND question = ?`,
			string(answer), run.n, q.CallID, string(q.Body))
		if err != nil {
			return err
		} else if changed == 0 {
			return ErrNotFound
		}
		for _, a := range allow {
			if err := tx.allow(a); err != nil {
				return err
			}
		}
		return tx.exec(`UPDATE runs SET state = 'ready' WHERE n = ?`, run.n)
	})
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
