package undo

import "context"

// maxHistory bounds the turns of a History.
const maxHistory = 500

// HistoryRequest asks which of a session's turns have changed files.
type HistoryRequest struct {
	SessionKey string `json:"sessionKey,omitempty"` // as in Request
}

// History lists the turns that have changed files, the latest first.
type History struct {
	Turns []TurnState `json:"turns"`
	// NextUndo and NextRedo are the ids of the turns that an undo and a redo would take, or 0 if there is none.
	NextUndo int64 `json:"nextUndo"`
	NextRedo int64 `json:"nextRedo"`
}

// TurnState is a turn with how far it has been undone.
type TurnState struct {
	Turn
	// Status is "done" or "undone", or else "undoing" or "redoing" after one that failed or was cut off.
	Status string `json:"status"`
	Paths  int64  `json:"paths"`  // how many files and folders it changed
	Undone int64  `json:"undone"` // how many of those an undo has put back
}

// History returns the latest turns that are on record.
func (s *Store) History(ctx context.Context, q HistoryRequest) (History, error) {
	h := History{Turns: []TurnState{}}
	if !s.exists() {
		return h, nil
	}
	err := s.transact(ctx, func(t *tx) error {
		t.endAbandoned()
		for _, turn := range t.turns(withChanges+`ORDER BY id DESC LIMIT ?2`, q.SessionKey, maxHistory) {
			h.Turns = append(h.Turns, TurnState{
				Turn: turn.Turn, Status: turn.status,
				Paths:  t.number(`SELECT count(*) FROM changes WHERE turn = ?`, turn.ID),
				Undone: t.number(`SELECT count(*) FROM changes WHERE turn = ? AND undone`, turn.ID),
			})
		}
		if due := t.dueTurns(q.SessionKey, false); len(due) > 0 {
			h.NextUndo = due[0].ID
		}
		if due := t.dueTurns(q.SessionKey, true); len(due) > 0 {
			h.NextRedo = due[0].ID
		}
		return nil
	})
	return h, err
}
