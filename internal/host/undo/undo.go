package undo

import (
	"context"
	"errors"
	"time"
)

// Request asks for the undo or the redo of one turn.
type Request struct {
	// SessionKey is the session whose turn is meant. If it is empty, any session's may be, apart from the turns of
	// schedules and heartbeats.
	SessionKey string `json:"sessionKey,omitempty"`
	// Redo takes back the last undo.
	Redo bool `json:"redo,omitempty"`
	// Apply changes the files. Without it, the report says what would be done.
	Apply bool `json:"apply,omitempty"`
	// Turn is the id of the turn that the user was shown. If it is set and another turn is due by now, nothing is done.
	Turn int64 `json:"turn,omitempty"`
}

// ErrNotAsShown refuses a request whose Turn is no longer the one that is due.
var ErrNotAsShown = errors.New("another turn has changed files since that was shown; look again")

// storedTurn is a turn with how far it has been undone.
type storedTurn struct {
	Turn
	status string
}

func (t storedTurn) interrupted() bool { return t.status == "undoing" || t.status == "redoing" }

func (t *tx) turns(clauses string, args ...any) (turns []storedTurn) {
	var turn storedTurn
	var at int64
	t.each(`SELECT id, run, session, workspace, request, began_at, status FROM turns `+clauses, args,
		[]any{&turn.ID, &turn.RunID, &turn.SessionKey, &turn.Workspace, &turn.Request, &at, &turn.status}, func() {
			turn.Time = time.Unix(0, at)
			turns = append(turns, turn)
		})
	return turns
}

// withChanges selects the turns of the session ?1 that the user is offered.
const withChanges = `WHERE (session = ?1 OR ?1 = '' AND attended) AND
	(EXISTS (SELECT 1 FROM changes WHERE turn = turns.id) OR EXISTS (SELECT 1 FROM gaps WHERE turn = turns.id AND serious)) `

// dueTurns returns the turns that can be undone or redone, the next one first.
func (t *tx) dueTurns(sessionKey string, redo bool) []storedTurn {
	if redo {
		return t.turns(withChanges+`AND status != 'done' ORDER BY status_at DESC`, sessionKey)
	}
	return t.turns(withChanges+`AND status != 'undone' ORDER BY id DESC`, sessionKey)
}

// Undo puts back what the last turn changed, or says what that would do. Calling it again goes one turn further back.
//
// check may refuse the turn. announce is called once the files have changed and before that is recorded, so a crash
// may repeat it but cannot lose it.
func (s *Store) Undo(ctx context.Context, q Request, check func(Turn) error, announce func(Report) error) (Report, error) {
	report := Report{Redo: q.Redo, Files: []File{}, LeftAlone: []Omission{}, NotCovered: []Omission{}}
	if !s.exists() {
		return report, nil
	}
	err := s.transact(ctx, func(t *tx) error {
		t.endAbandoned()
		t.commit()
		due := t.dueTurns(q.SessionKey, q.Redo)
		if q.Turn != 0 && (len(due) == 0 || due[0].ID != q.Turn) {
			return ErrNotAsShown
		} else if len(due) == 0 {
			return nil
		}
		turn, rules := due[0], s.rulesFor(due[0].Turn, nil)
		if err := check(turn.Turn); err != nil {
			return err
		}
		t.turn, report.Turn, report.Further = turn.ID, &turn.Turn, len(due)-1
		p := t.plan(turn, q.Redo, rules)
		if !q.Apply {
			t.describe(&report, p, rules)
			return nil
		}
		during, after := "undoing", "undone"
		if q.Redo {
			during, after = "redoing", "done"
		}
		t.keepCopies(turn.ID, p, q.Redo, rules.Limits)
		t.setStatus(turn.ID, during)
		t.markSteps(turn.ID, p)
		if t.commit(); t.err != nil {
			return t.err
		}
		// After a failure the turn stays due, so that the user can mend the cause, but only once.
		report.Applied, report.Failed = true, !t.restore(p)
		if t.markSteps(turn.ID, p); report.Failed && !q.Redo {
			t.unmarkUntouched(turn.ID, p)
		}
		t.describe(&report, p, rules)
		if err := announce(report); err != nil || report.Failed && !p.resumed {
			return err
		}
		if t.setStatus(turn.ID, after); q.Redo {
			t.exec(`UPDATE changes SET undone = 0 WHERE turn = ?`, turn.ID)
		}
		return nil
	})
	return report, err
}

func (t *tx) setStatus(turn int64, status string) {
	t.exec(`UPDATE turns SET status = ?, status_at = ? WHERE id = ?`, status, time.Now().UnixNano(), turn)
}

// markSteps notes the paths that a plan writes, so that a redo knows them and no command in progress is blamed.
func (t *tx) markSteps(turn int64, p plan) {
	for _, s := range p.steps {
		if s.skipped == "" {
			t.exec(`UPDATE changes SET undone = 1, written_at = ? WHERE turn = ? AND path = ?`, time.Now().UnixNano(), turn, s.path)
		}
	}
}

// unmarkUntouched takes the mark from the paths that a failed undo has left as they were, so that they do not count as put back.
func (t *tx) unmarkUntouched(turn int64, p plan) {
	for _, s := range p.steps {
		if s.skipped != "" && s.now.same(s.from) {
			t.exec(`UPDATE changes SET undone = 0 WHERE turn = ? AND path = ?`, turn, s.path)
		}
	}
}
