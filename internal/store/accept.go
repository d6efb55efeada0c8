package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"chela/internal/base/texts"
	"chela/internal/core/work"
)

// QueueLimits bound the number of inputs that may wait in one session.
type QueueLimits struct {
	MaxWaiting int    // beyond this many, new inputs are refused
	Cap        int    // beyond this many, Drop applies; 0 means no cap
	Drop       string // "new", "old", or "summarize": as old, but the model is told what it missed
}

// Accepted is the receipt for an input that has been committed.
type Accepted struct {
	Seq       int64 // the input's sequence number, which follows the order of arrival
	At        time.Time
	Duplicate bool    // its id had been accepted before, and nothing was added
	Ahead     int     // runs and inputs of its session that come first
	Dropped   []Ended // the inputs that were dropped or interrupted for it
}

// Ended reports the outcome of a run, or of an input that ended without running.
type Ended struct {
	Inputs    []string // the ids of the inputs; the first is also the run's id
	Outcome   work.Outcome
	Subagents SubagentEffects
}

// Accept commits an input, and creates its session if that is new. The sender may be acknowledged only after
// it has returned. An id that was accepted before adds nothing.
func (s *Store) Accept(ctx context.Context, in work.Input, limits QueueLimits) (Accepted, error) {
	accepted, err := writeResult(ctx, s, func(tx *tx) (Accepted, error) {
		if known, err := findInput(tx.querier, in); !errors.Is(err, ErrNotFound) {
			return known, err
		}
		tx.check(s.writer.reserve.ensure())
		return tx.accept(in, limits)
	})
	if errors.Is(err, errNoReserve) || errors.Is(err, ErrDiskFull) {
		err = fmt.Errorf("the message was not accepted, because %w; free some space and send it again", ErrDiskFull)
	}
	return accepted, err
}

// FindInput returns the receipt of an input whose id was accepted before, or ErrNotFound.
func (s *Store) FindInput(ctx context.Context, in work.Input) (Accepted, error) {
	return findInput(s.reader(ctx), in)
}

func findInput(q querier, in work.Input) (Accepted, error) {
	found := Accepted{Duplicate: true}
	var key string
	if err := q.row(`SELECT seq, accepted_at, session_key FROM inputs WHERE id = ?`, in.ID).scan(&found.Seq, asTime{&found.At}, &key); err != nil {
		return Accepted{}, err
	}
	if key != in.SessionKey {
		return Accepted{}, ErrIDTaken
	}
	return found, nil
}

func (tx *tx) accept(in work.Input, limits QueueLimits) (Accepted, error) {
	session := tx.ensureSession(in.SessionKey, in.SessionID)
	if session.Archived() {
		return Accepted{}, ErrArchived
	}
	waiting, active := tx.backlog(in.SessionKey)
	accepted := Accepted{At: fromMillis(now())}
	if active > 0 && in.Mode == work.Interrupt {
		accepted.Dropped = tx.interrupt(in)
		active -= len(accepted.Dropped)
	}
	for ; limits.Cap > 0 && waiting >= limits.Cap && limits.Drop != "new"; waiting-- {
		ended, previews, untrusted := tx.dropOldest(in, limits.Cap)
		accepted.Dropped = append(accepted.Dropped, ended)
		if limits.Drop != "old" {
			in.Dropped, in.Message.Untrusted = append(in.Dropped, previews...), cmp.Or(in.Message.Untrusted, untrusted)
		}
	}
	if waiting >= limits.MaxWaiting || limits.Cap > 0 && waiting >= limits.Cap {
		return Accepted{}, fmt.Errorf("%w (%d), so this one was not accepted; send it again later, or /stop", ErrQueueFull, waiting)
	}
	accepted.Ahead = waiting + active
	accepted.Seq = tx.insertInput(in, session.transcript, accepted.At, accepted.Ahead > 0)
	return accepted, nil
}

// interrupt ends the session's parked or suspended run if the input interrupts it. A run that is running has
// to be stopped by the process that runs it.
func (tx *tx) interrupt(in work.Input) []Ended {
	run, err := activeRun(tx.querier, in.SessionKey)
	if !tx.found(err) || run.state == "running" || !in.Interrupts(run.input) {
		return nil
	}
	return []Ended{tx.endRun(run, work.Outcome{Status: work.Aborted, Cause: work.CauseStopped, Error: work.Interrupted})}
}

func (tx *tx) backlog(key string) (waiting, active int) {
	tx.check(tx.row(`SELECT (SELECT count(*) FROM inputs WHERE session_key = ?1 AND run_id IS NULL),
		(SELECT count(*) FROM runs WHERE session_key = ?1 AND state != 'ended')`, key).scan(&waiting, &active))
	return waiting, active
}

func (tx *tx) insertInput(in work.Input, transcript int64, at time.Time, waited bool) (seq int64) {
	message := inputBody{Message: in.Message, History: in.History}
	in.Message.Content, in.History = nil, nil // they are stored apart, so that reading the queue stays cheap
	tx.check(tx.row(`INSERT INTO inputs (id, session_key, transcript, accepted_at, waited, envelope, message)
		VALUES (?, ?, ?, ?, ?, ?, ?) RETURNING seq`,
		in.ID, in.SessionKey, transcript, at.UnixMilli(), waited, asJSON{in}, asJSON{message}).scan(&seq))
	return seq
}

// dropOldest ends the oldest waiting input to make room for in. It returns previews of the messages dropped so
// far, unless they would show other people something that was not said in their chat. untrusted is their mark.
func (tx *tx) dropOldest(in work.Input, limit int) (_ Ended, previews []string, untrusted string) {
	const previewBytes, maxPreviews = 160, 20
	oldest, err := firstWaiting(tx.querier, in.SessionKey, noLimit)
	tx.check(err)
	tx.loadMessage(&oldest)
	oldest.Dropped = append(oldest.Dropped, texts.Line(oldest.Message.Text(), previewBytes))
	ended := tx.settle(oldest.Input, work.Outcome{Status: work.Failed, Cause: work.CauseDropped,
		Error: fmt.Sprintf("this message was dropped, because more than %d were waiting (messages.queue.cap)", limit)})
	known := oldest.Audience() == work.Guests || oldest.Audience() == work.Mixed && oldest.VisibleInChat()
	if !known && in.Audience() != work.Owner {
		return ended, nil, ""
	}
	return ended, oldest.Dropped[max(len(oldest.Dropped)-maxPreviews, 0):], oldest.entry().Message.Untrusted
}

// Settle commits an input that needed no run, such as a chat command, together with its outcome.
func (s *Store) Settle(ctx context.Context, in work.Input, outcome work.Outcome) (Ended, error) {
	return writeResult(ctx, s, func(tx *tx) (Ended, error) {
		tx.insertInput(in, 0, time.Now(), false)
		return tx.settle(in, outcome), nil
	})
}

// settle ends a waiting input without running it.
func (tx *tx) settle(in work.Input, outcome work.Outcome) Ended {
	outcome.RunID, outcome.SessionKey = in.ID, in.SessionKey
	outcome.StartedAt, outcome.EndedAt = time.Now(), time.Now()
	in.Message.Content, in.History, in.Dropped, in.Written, in.Hosts, in.Addresses = nil, nil, nil, nil, nil, nil
	tx.exec(`INSERT INTO runs (id, session_key, state, started_at, input, outcome) VALUES (?, ?, 'ended', ?, ?, ?)`,
		in.ID, in.SessionKey, now(), asJSON{in}, asJSON{outcome})
	tx.take(in.ID, in.ID)
	tx.enqueueEnding(in, outcome)
	return Ended{Inputs: []string{in.ID}, Outcome: outcome, Subagents: tx.updateSubagents(outcome)}
}

// BeginCommand commits that the chat command in the input with this id is about to act. It reports
// false if that was committed before, so the command may have acted already.
func (s *Store) BeginCommand(ctx context.Context, id string) (first bool, err error) {
	const kept = 30 * 24 * time.Hour // as long as the ids of inputs are kept
	return writeResult(ctx, s, func(tx *tx) (bool, error) {
		added := tx.exec(`INSERT OR IGNORE INTO commands VALUES (?, ?)`, id, now())
		tx.exec(`DELETE FROM commands WHERE started_at < ?`, now()-kept.Milliseconds())
		return added > 0, nil
	})
}
