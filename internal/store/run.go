package store

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"chela/internal/core/llm"
	"chela/internal/core/tool"
	"chela/internal/core/transcript"
	"chela/internal/core/work"
)

// Run is a claimed run, and gives the right to write to its transcript. Once the run has been ended or
// claimed again, every write returns ErrStale.
//
// Unlike the Store's writes, a Run's are made even after their context has ended, because a run that
// is stopped still has to record what it did and spent. The context bounds only the wait for room on
// a full disk.
type Run struct {
	ID      string
	Input   work.Input // the first input; its message has content only if it asks for a compaction
	Joined  []string   // the other inputs that it took from the start
	Session Session    // as it was at the claim

	StartedAt        time.Time
	ActiveBefore     time.Duration // how long it ran before it was parked or suspended
	RolledOver       bool          // the reset policy gave it a new transcript
	Resumed, Crashed bool
	Open             []Call // the calls that a resumed run had left open

	store      *Store
	options    ClaimOptions
	n          int64
	generation int
	claimedAt  time.Time
	lastInput  atomic.Int64 // the sequence number of the last input that it took

	mu         sync.Mutex
	modelCalls []work.ModelCall
	saved      int        // how many of modelCalls are on disk
	snapshots  []snapshot // not on disk yet

	noticeMu sync.Mutex // separate from mu, which a write holds while the disk is full
	notices  []string

	// closedUpTo is the last input that was already waiting when a run in followup mode began. Those
	// inputs do not steer the run, because they were written before it began and each expects its own reply.
	closedUpTo int64
}

// commit makes one write of the run, which also saves the model calls, snapshots and notices that are not on
// disk yet. While the disk is full it tries again, until ctx ends.
func (r *Run) commit(ctx context.Context, apply func(*tx, runRow)) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for {
		stale := false
		err := r.store.write(context.WithoutCancel(ctx), func(tx *tx) error {
			// Model calls are saved even if the run is stale, because they have been paid for.
			tx.saveModelCalls(r)
			row, err := activeRun(tx.querier, r.Session.Key)
			if stale = !tx.found(err) || row.n != r.n || row.generation != r.generation || row.state != "running"; !stale {
				tx.saveRequests(r)
				tx.saveNotices(r)
				apply(tx, row)
			}
			return nil
		})
		if err == nil {
			r.saved, r.snapshots = len(r.modelCalls), nil
			if stale {
				return ErrStale
			}
		}
		if !errors.Is(err, ErrDiskFull) {
			return err
		}
		r.options.Stalled(err)
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
			return err
		}
	}
}

// View says which of its session's entries the run may see.
func (r *Run) View() transcript.View { return viewOf(r.ID, r.Input) }

func viewOf(runID string, in work.Input) transcript.View {
	return transcript.NewView(in.SessionKey, runID, in.Audience())
}

// LiveEntries returns the entries that the run's requests are built from. It never reads what was compacted away.
func (r *Run) LiveEntries(ctx context.Context) ([]transcript.Entry, error) {
	return r.store.VisibleEntries(ctx, r.Session, r.View())
}

// Append commits entries, and returns them with their sequence numbers. It records the tool calls of an
// assistant message as requested, and the call of a tool result as finished.
func (r *Run) Append(ctx context.Context, entries ...transcript.Entry) ([]transcript.Entry, error) {
	placed := make([]transcript.Entry, len(entries))
	return placed, r.commit(ctx, func(tx *tx, _ runRow) {
		for i, e := range entries {
			placed[i] = tx.appendEntry(r.Session, r.ID, r.View().Mark(e))
			tx.logCalls(r.n, placed[i])
		}
	})
}

// Start commits that calls are about to run. After a crash their outcome counts as unknown.
func (r *Run) Start(ctx context.Context, callIDs ...string) error {
	return r.commit(ctx, func(tx *tx, _ runRow) {
		for _, id := range callIDs {
			tx.moveCall(r.n, id, "started")
		}
	})
}

func (r *Run) admits(in waitingInput) bool {
	return in.transcript == r.Session.transcript && in.Joins(r.Input)
}

func (r *Run) steeredBy(in waitingInput) bool {
	return in.Mode == work.Steer && in.seq > r.closedUpTo && r.admits(in)
}

// Steering reports whether the session's next input is one that joins this run.
func (r *Run) Steering(ctx context.Context) (bool, error) {
	upTo := r.options.UpTo()
	if r.HasTaken(upTo) {
		return false, ctx.Err()
	}
	next, err := firstWaiting(r.store.shortRead(ctx), r.Session.Key, upTo)
	return err == nil && r.steeredBy(next), IgnoreNotFound(err)
}

// Steer moves the inputs that join this run to the transcript, and returns their ids and entries.
func (r *Run) Steer(ctx context.Context) ([]string, []transcript.Entry, error) {
	if steering, err := r.Steering(ctx); !steering {
		return nil, nil, err
	}
	var t takenInputs
	err := r.commit(ctx, func(tx *tx, _ runRow) { t = tx.takeWhile(r, r.steeredBy) })
	if err != nil {
		return nil, nil, err
	}
	r.lastInput.Store(max(r.lastInput.Load(), t.last))
	return t.inputs, t.entries, nil
}

// HasTaken reports whether the run has got as far as the input with the sequence number seq.
func (r *Run) HasTaken(seq int64) bool { return r.lastInput.Load() >= seq }

// AddModelCall records a model call. It is saved with the run's next write.
func (r *Run) AddModelCall(call work.ModelCall) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.modelCalls = append(r.modelCalls, call)
}

// ModelCalls returns the run's model calls so far, those of earlier generations included.
func (r *Run) ModelCalls() []work.ModelCall {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clip(r.modelCalls)
}

// UnsavedModelCalls returns the model calls that the store's totals do not include yet.
func (r *Run) UnsavedModelCalls() []work.ModelCall {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clip(r.modelCalls[r.saved:])
}

// Park commits that a call of the run waits. The run holds nothing meanwhile, and Store.Resolve
// makes it ready again.
func (r *Run) Park(ctx context.Context, callID string, wait *tool.Wait) error {
	return r.commit(ctx, func(tx *tx, _ runRow) {
		tx.exec(`UPDATE calls SET state = 'waiting', question = ?, answer = NULL WHERE run = ? AND id = ? AND state != 'finished'`,
			asJSON{wait}, r.n, callID)
		r.pause(tx, "parked")
	})
}

// Suspend leaves the run unfinished and ready to be claimed again, as at a shutdown. This does not count as a
// crash.
func (r *Run) Suspend(ctx context.Context) error {
	return r.commit(ctx, func(tx *tx, _ runRow) { r.pause(tx, "ready") })
}

func (r *Run) pause(tx *tx, state string) {
	tx.exec(`UPDATE runs SET state = ?, active_ms = active_ms + ? WHERE n = ?`, state, time.Since(r.claimedAt).Milliseconds(), r.n)
}

// Finish commits the run's last message, if it has one, its usage and its end.
func (r *Run) Finish(ctx context.Context, reply *llm.Message, outcome work.Outcome) (ended Ended, err error) {
	err = r.commit(ctx, func(tx *tx, row runRow) {
		if reply != nil {
			e := r.View().Mark(transcript.Of(*reply))
			_, sent := r.Input.Outgoing(outcome)
			e.VisibleInChat = e.Audience.OwnerInPublic() && outcome.Status == work.OK && sent
			tx.appendEntry(r.Session, r.ID, e)
		}
		ended = tx.endRun(row, outcome)
	})
	return ended, err
}
