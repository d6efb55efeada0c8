package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"chela/internal/core/approval"
	"chela/internal/core/transcript"
	"chela/internal/core/work"
)

// maxCrashes keeps a run that crashes the process from being resumed for ever.
const maxCrashes = 3

// ClaimOptions are what Claim and the claimed run's later writes need from the runner.
type ClaimOptions struct {
	// Lock is the session's lock, which the caller holds.
	Lock *SessionLock
	// UpTo returns the sequence number of the last input that this process is to run. Later inputs
	// belong to another process, which is waiting for the session's lock.
	UpTo func() int64
	// Expired reports whether the session's reset policy asks for a new transcript before in runs.
	Expired func(session Session, in work.Input) bool
	// Stalled is called each time that a run's write has to wait because the disk is full.
	Stalled func(error)
}

// Claim starts a session's next run, or resumes its unfinished one as a new generation, which makes the
// earlier Run stale. Inputs that may no longer run are ended on the way and returned. The run is nil if there
// is nothing to do. The caller holds the session's lock.
func (s *Store) Claim(ctx context.Context, key string, options ClaimOptions) (run *Run, ended []Ended, err error) {
	err = s.write(ctx, func(tx *tx) error {
		run, ended = &Run{store: s, options: options, claimedAt: time.Now()}, nil
		if err := options.Lock.check(tx.querier); err != nil {
			return err
		}
		active, err := activeRun(tx.querier, key)
		switch {
		case errors.Is(err, ErrNotFound):
			if ended = tx.begin(run, key); run.generation == 0 {
				run = nil
			}
		case err != nil, active.state == "parked":
			run = nil
			return err
		case active.state == "running" && active.crashes+1 >= maxCrashes:
			end := tx.endRun(active, work.Outcome{Status: work.Failed, Cause: work.CauseCrashed,
				Error: fmt.Sprintf("chela died %d times while working on this message, so it was given up; "+
					"check what was done, then send it again", maxCrashes)})
			run, ended = nil, []Ended{end}
		default:
			tx.resume(run, active)
		}
		return nil
	})
	if err != nil {
		return nil, nil, err
	}
	return run, ended, nil
}

// begin starts a run for the first waiting input that may still run, and adds the later inputs that share its
// turn. If there is no such input, it leaves run as it is. It returns the inputs that were refused on the way.
func (tx *tx) begin(run *Run, key string) []Ended {
	first, session, refused := tx.admit(key, run.options.UpTo())
	if first == nil {
		return refused
	}
	if session.Entries > 0 && !first.Compact && run.options.Expired(session, first.Input) {
		session = tx.rollOver(session)
		first.transcript, run.RolledOver = session.transcript, true
	}
	if first.Compact { // its message is stored with the run, and not in the transcript
		tx.loadMessage(first)
	}
	run.ID, run.Input, run.Session, run.generation = first.ID, first.Input, session, 1
	run.StartedAt = run.claimedAt
	run.lastInput.Store(first.seq)
	run.Input.Dropped, run.Input.Hosts, run.Input.Addresses = nil, nil, nil
	if first.Mode == work.Followup {
		run.closedUpTo = run.options.UpTo()
	}
	tx.check(tx.row(`INSERT INTO runs (id, session_key, state, started_at, input) VALUES (?, ?, 'running', ?, ?) RETURNING n`,
		run.ID, key, run.StartedAt.UnixMilli(), asJSON{run.Input}).scan(&run.n))
	if first.Compact {
		tx.take(first.ID, run.ID)
		return refused
	}
	before := *first
	taken := tx.takeWhile(run, func(next waitingInput) bool {
		gathered := next.From == first.From && next.acceptedAt-before.acceptedAt < int64(before.GatherMs)
		before = next
		return next.seq == first.seq || run.admits(next) && (gathered || first.Mode != work.Followup && next.Mode == first.Mode)
	})
	if tx.err == nil {
		run.Joined = taken.inputs[1:]
		run.lastInput.Store(taken.last)
	}
	return refused
}

// admit returns the first waiting input that may still run, or nil. It ends the inputs before that one, whose
// session has been reset, deleted or archived since they were accepted.
func (tx *tx) admit(key string, upTo int64) (_ *waitingInput, session Session, refused []Ended) {
	session = tx.sessionOrZero(key)
	for {
		first, err := firstWaiting(tx.querier, key, upTo)
		refusal := work.Outcome{Status: work.Failed}
		switch {
		case !tx.found(err):
			return nil, session, refused
		case first.transcript != session.transcript:
			refusal.Cause = work.CauseChanged
			refusal.Error = fmt.Sprintf("session %q changed while starting work (it was reset or deleted); send the message again", key)
		case session.Archived():
			refusal.Cause, refusal.Error = work.CauseArchived, ErrArchived.Error()
		default:
			return &first, session, refused
		}
		refused = append(refused, tx.settle(first.Input, refusal))
	}
}

// RejectStaleInputs ends the waiting inputs, up to the sequence number upTo, whose session has been reset,
// deleted or archived. Claim would do the same, but only once a slot is free.
func (s *Store) RejectStaleInputs(ctx context.Context, key string, upTo int64) ([]Ended, error) {
	return writeResult(ctx, s, func(tx *tx) ([]Ended, error) {
		_, _, refused := tx.admit(key, upTo)
		return refused, nil
	})
}

// rollOver starts a new transcript because the reset policy says so. Unlike a user's reset, it keeps the
// waiting inputs.
func (tx *tx) rollOver(old Session) Session {
	fresh := tx.newTranscript(old.Key, "")
	tx.exec(`UPDATE inputs SET transcript = ? WHERE session_key = ? AND run_id IS NULL AND transcript = ?`,
		fresh.transcript, old.Key, old.transcript)
	return fresh
}

func (tx *tx) resume(run *Run, row runRow) {
	run.ID, run.n, run.Input, run.generation = row.id, row.n, row.input, row.generation+1
	run.StartedAt, run.ActiveBefore = fromMillis(row.startedAt), time.Duration(row.activeMs)*time.Millisecond
	run.Resumed, run.Crashed = true, row.state == "running"
	run.Session, run.Open = tx.session(row.input.SessionKey), tx.openCalls(run.n)
	lastInput, err := value[int64](tx.querier, `SELECT max(seq) FROM inputs WHERE run_id = ?`, run.ID)
	tx.check(err)
	run.lastInput.Store(lastInput)
	run.modelCalls, err = modelCalls(tx.querier, run.n)
	tx.check(err)
	run.saved = len(run.modelCalls)
	tx.loadNotices(run)
	tx.exec(`UPDATE runs SET state = 'running', generation = ?, crashes = crashes + ? WHERE n = ?`, run.generation, run.Crashed, run.n)
}

type takenInputs struct {
	inputs  []string
	entries []transcript.Entry
	last    int64
}

// takeWhile moves inputs from the front of the queue into the run's transcript. It stops at the first one that
// does not fit, so that they stay in order.
func (tx *tx) takeWhile(run *Run, fits func(waitingInput) bool) (t takenInputs) {
	for upTo := run.options.UpTo(); ; {
		next, err := firstWaiting(tx.querier, run.Session.Key, upTo)
		if !tx.found(err) || !fits(next) {
			return t
		}
		tx.loadMessage(&next)
		t.entries = append(t.entries, tx.appendHistory(run.Session, run.View(), next.History)...)
		for _, e := range tx.entriesOf(next) {
			t.entries = append(t.entries, tx.appendEntry(run.Session, run.ID, run.View().Mark(e)))
		}
		for _, host := range next.Hosts {
			tx.addGrant(Grant{Grant: approval.Grant{Kind: approval.Host, Target: host}, SessionKey: run.Session.Key, Named: true})
		}
		tx.addGivenAddresses(run.Session.Key, next.Addresses)
		tx.take(next.ID, run.ID)
		t.inputs, t.last = append(t.inputs, next.ID), next.seq
	}
}

// runRow is a run that has not ended.
type runRow struct {
	n                   int64
	id, state           string
	generation, crashes int
	startedAt, activeMs int64
	input               work.Input
}

func activeRun(q querier, key string) (r runRow, err error) {
	err = q.row(`SELECT n, id, state, generation, crashes, started_at, active_ms, input FROM runs INDEXED BY runs_active
		WHERE session_key = ? AND state != 'ended'`, key).
		scan(&r.n, &r.id, &r.state, &r.generation, &r.crashes, &r.startedAt, &r.activeMs, asJSON{&r.input})
	return r, err
}

// endRun records a run's outcome, and adds a result for each tool call that it left open. Later writes of that
// run return ErrStale.
func (tx *tx) endRun(run runRow, outcome work.Outcome) Ended {
	session := tx.session(run.input.SessionKey)
	tx.closeCalls(run, session)
	outcome.RunID, outcome.SessionKey, outcome.SessionID = run.id, session.Key, session.ID
	outcome.Untrusted = session.Untrusted
	outcome.StartedAt, outcome.EndedAt = fromMillis(run.startedAt), time.Now()
	tx.exec(`UPDATE runs SET state = 'ended', outcome = ? WHERE n = ?`, asJSON{outcome}, run.n)
	tx.enqueueEnding(run.input, outcome)
	inputs, err := list[string](tx.querier, `SELECT id FROM inputs WHERE run_id = ? ORDER BY seq`, run.id)
	tx.check(err)
	return Ended{Inputs: inputs, Outcome: outcome, Subagents: tx.updateSubagents(outcome)}
}
