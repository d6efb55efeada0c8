//go:build unix

package undo

import (
	"fmt"
	"testing"

	"chela/internal/testkit/check"
)

func (r *rig) history() (text string) {
	r.Helper()
	h, err := r.store.History(r.Context(), HistoryRequest{SessionKey: "s"})
	check.Must(r, err)
	for _, turn := range h.Turns {
		text += fmt.Sprintf("%d %s %d/%d, ", turn.ID, turn.Status, turn.Undone, turn.Paths)
	}
	return text + fmt.Sprintf("undo %d, redo %d", h.NextUndo, h.NextRedo)
}

func TestTheHistorySaysHowFarEachTurnIsUndone(t *testing.T) {
	r := newRig(t, "true")
	check.Equal(t, r.history(), "undo 0, redo 0")
	r.run(`echo 1 > a`)
	r.nextTurn("s")
	r.run(`echo 2 > b; echo 2 > c`)
	r.nextTurn("other")
	r.run(`echo 3 > d`)
	r.sh(`echo mine > b`)
	r.undo()
	check.Equal(t, r.history(), "2 undone 1/2, 1 done 0/1, undo 1, redo 2")
	check.Contains(t, r.diff(DiffRequest{SessionKey: "s", Turn: 2}), "+++ b/c")
	check.Contains(t, r.diff(DiffRequest{SessionKey: "s", Turn: 3}), "no such turn")
}

func TestAFileThatCouldNotBeWrittenDoesNotCountAsPutBack(t *testing.T) {
	r := newRig(t, "mkdir d; echo 1 > a; echo 1 > d/b")
	r.run(`echo 22 > a; echo 22 > d/b`)
	r.sh(`mkdir -p d/` + tempName + `/in-the-way`)
	for _, want := range []string{"1 undoing 1/2, undo 1, redo 1", "1 undone 1/2, undo 0, redo 1"} {
		done, err := r.store.Undo(t.Context(), Request{SessionKey: "s", Apply: true}, func(Turn) error { return nil }, func(Report) error { return nil })
		check.Must(t, err)
		check.Equal(t, done.Failed, true)
		check.Equal(t, r.history(), want)
	}
}
