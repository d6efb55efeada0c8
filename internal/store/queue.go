package store

import (
	"context"
	"errors"
	"math"
	"strings"
	"time"

	"chela/internal/core/llm"
	"chela/internal/core/transcript"
	"chela/internal/core/work"
)

// noLimit is an upper bound on sequence numbers that leaves none out.
const noLimit = math.MaxInt64

// waitingInput is an input that no run has taken yet. Its message has no content until loadMessage is called.
type waitingInput struct {
	work.Input
	seq        int64
	transcript int64
	acceptedAt int64
	waited     bool
}

// firstWaiting returns a session's oldest waiting input whose sequence number is at most upTo, or ErrNotFound.
func firstWaiting(q querier, key string, upTo int64) (in waitingInput, err error) {
	err = q.row(`SELECT seq, transcript, accepted_at, waited, envelope FROM inputs
		WHERE session_key = ? AND run_id IS NULL AND seq <= ? ORDER BY seq LIMIT 1`, key, upTo).
		scan(&in.seq, &in.transcript, &in.acceptedAt, &in.waited, asJSON{&in.Input})
	return in, err
}

func (tx *tx) loadMessage(in *waitingInput) {
	var l inputBody
	tx.check(tx.row(`SELECT message FROM inputs WHERE seq = ?`, in.seq).scan(asJSON{&l}))
	in.Message, in.History = l.Message, l.History
}

// take assigns an input to a run. Of the input's own row only the id is kept, to recognise a repeat.
func (tx *tx) take(inputID, runID string) {
	tx.exec(`UPDATE inputs SET run_id = ?, envelope = '{}', message = NULL WHERE id = ?`, runID, inputID)
}

// entry returns the transcript entry for the input's message.
func (in waitingInput) entry() transcript.Entry {
	m := in.Message
	if !in.From.Owner {
		m.Untrusted = work.FromGuest
	}
	if len(in.Dropped) > 0 {
		m.Preamble += "\n[Earlier messages were dropped because too many were waiting. They began:\n- " +
			strings.Join(in.Dropped, "\n- ") + "]\n"
	}
	return transcript.Of(m)
}

// NextWork describes what a session would run next.
type NextWork struct {
	Input work.Input // the content of its message is left out
	// Waited says that the session was busy when the input arrived. If so, or if the input has a GatherMs,
	// Oldest and Newest are when the first and the last waiting input arrived.
	Waited         bool
	Oldest, Newest time.Time
}

// Peek returns what a session would run next, among the inputs whose sequence number is at most upTo. It
// returns ErrNotFound if there is nothing, or if the session's run is parked.
func (s *Store) Peek(ctx context.Context, key string, upTo int64) (NextWork, error) {
	q := s.shortRead(ctx)
	switch run, err := activeRun(q, key); {
	case err == nil && run.state == "parked":
		return NextWork{}, ErrNotFound
	case !errors.Is(err, ErrNotFound):
		return NextWork{Input: run.input}, err
	}
	first, err := firstWaiting(q, key, upTo)
	if err != nil || !first.waited && first.GatherMs == 0 {
		return NextWork{Input: first.Input}, err
	}
	var newest int64
	err = q.row(`SELECT accepted_at FROM inputs WHERE session_key = ? AND run_id IS NULL ORDER BY seq DESC LIMIT 1`, key).scan(&newest)
	return NextWork{Input: first.Input, Waited: first.waited, Oldest: fromMillis(first.acceptedAt), Newest: fromMillis(newest)}, err
}

// LastInput returns the sequence number of the latest input.
func (s *Store) LastInput(ctx context.Context) (int64, error) {
	return value[int64](s.shortRead(ctx), `SELECT coalesce(max(seq), 0) FROM inputs`)
}

// UnfinishedSessions lists the sessions that have an unfinished run or a waiting input, oldest first.
func (s *Store) UnfinishedSessions(ctx context.Context) ([]string, error) {
	return list[string](s.shortRead(ctx), `SELECT session_key FROM (
			SELECT session_key, started_at AS at FROM runs INDEXED BY runs_active WHERE state != 'ended'
			UNION ALL SELECT session_key, accepted_at FROM inputs INDEXED BY inputs_waiting WHERE run_id IS NULL)
		GROUP BY session_key ORDER BY min(at)`)
}

// UnfinishedInputs lists the waiting inputs, oldest first, and then the first inputs of the runs that
// have not ended. It covers one session, or all if key is "". Their messages have no content.
func (s *Store) UnfinishedInputs(ctx context.Context, key string) ([]work.Input, error) {
	return listJSON[work.Input](s.reader(ctx), `SELECT input FROM (
			SELECT envelope AS input, 0 AS started, seq AS n FROM inputs INDEXED BY inputs_waiting WHERE run_id IS NULL AND ?1 IN ('', session_key)
			UNION ALL SELECT input, 1, n FROM runs INDEXED BY runs_active WHERE state != 'ended' AND ?1 IN ('', session_key))
		ORDER BY started, n`, key)
}

// Workload counts unfinished work.
type Workload struct {
	Active  int `json:"active"` // runs that have begun and are not parked
	Parked  int `json:"parked"`
	Waiting int `json:"waiting"` // inputs
}

// Workload counts the unfinished work of one session, or of all if key is "".
func (s *Store) Workload(ctx context.Context, key string) (l Workload, err error) {
	err = s.reader(ctx).row(`SELECT count(*) FILTER (WHERE state != 'parked'), count(*) FILTER (WHERE state = 'parked'),
			(SELECT count(*) FROM inputs INDEXED BY inputs_waiting WHERE run_id IS NULL AND ?1 IN ('', session_key))
		FROM runs INDEXED BY runs_active WHERE state != 'ended' AND ?1 IN ('', session_key)`, key).scan(&l.Active, &l.Parked, &l.Waiting)
	return l, err
}

// Outcome returns an input's outcome, which is nil if it has not ended. It returns ErrNotFound if the input
// was never accepted.
func (s *Store) Outcome(ctx context.Context, inputID string) (outcome *work.Outcome, err error) {
	err = s.shortRead(ctx).row(`SELECT runs.outcome FROM inputs LEFT JOIN runs ON runs.id = inputs.run_id WHERE inputs.id = ?`, inputID).
		scan(asJSON{&outcome})
	return outcome, err
}

// Withdrawn is the result of Withdraw.
type Withdrawn struct {
	Ended []Ended
	// Running is the id of a run that was not ended, because the process that runs it has to stop it.
	Running   string
	Subagents SubagentEffects
}

// Withdraw stops a session's waiting inputs and its run. If inputID is set, it stops only that input or the
// run that took it. A run that is running is ended only if orphan is set, which says that its process has
// died.
func (s *Store) Withdraw(ctx context.Context, key, inputID string, orphan bool) (Withdrawn, error) {
	return writeResult(ctx, s, func(tx *tx) (Withdrawn, error) {
		w := Withdrawn{Subagents: tx.stopSubagents(key, inputID)}
		waiting, err := listJSON[work.Input](tx.querier,
			`SELECT envelope FROM inputs WHERE session_key = ?1 AND run_id IS NULL AND ?2 IN ('', id) ORDER BY seq`, key, inputID)
		tx.check(err)
		for _, in := range waiting {
			w.Ended = append(w.Ended, tx.settle(in, stoppedOutcome(key)))
		}
		switch run, err := activeRun(tx.querier, key); {
		case !tx.found(err):
		case inputID != "" && !tx.exists(`SELECT 1 FROM inputs WHERE id = ? AND run_id = ?`, inputID, run.id):
		case run.state == "running" && !orphan:
			w.Running = run.id
		default:
			w.Ended = append(w.Ended, tx.endRun(run, stoppedOutcome(key)))
		}
		return w, nil
	})
}

// inputBody is the large part of a waiting input, which is stored in a column of its own.
type inputBody struct {
	llm.Message
	History []llm.Message `json:"history,omitempty"`
}
