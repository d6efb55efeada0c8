package store

import (
	"fmt"
	"testing"

	"chela/internal/core/work"
	"chela/internal/testkit/check"
)

func TestTheModelIsToldOfEveryCommandThatACrashEnded(t *testing.T) {
	for _, owner := range []bool{true, false} {
		s := newTestStore(t, t.TempDir(), Options{})
		news := func(key string) {
			s.ok(s.AddNote(t.Context(), PendingNote{Key: key, SessionKey: mainKey, Kind: NoteKind(mainKey, owner), Line: key}))
		}
		news("before")
		s.ok(s.write(t.Context(), func(tx *tx) error {
			for i := range keptEnds {
				c := BackgroundCommand{ID: fmt.Sprint(i), SessionKey: mainKey, State: CommandRunning, Pending: PendingEnd, Input: work.Input{From: work.Sender{Owner: owner}}}
				tx.exec(`INSERT INTO background_commands (id, started_at) VALUES (?, 0)`, c.ID)
				tx.saveBackground(c)
			}
			return nil
		}))
		s.ok(NewBackground(s.Store).Recover(t.Context(), true))
		news("after")
		waiting, err := value[int](s.reader(t.Context()), `SELECT count(*) FROM asides WHERE line != ''`)
		s.ok(err)
		check.Equal(t, waiting, keptEnds+2, "notes for the owner:", owner)
	}
}
