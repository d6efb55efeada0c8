package store

import (
	"fmt"

	"chela/internal/base/texts"
	"chela/internal/core/document"
	"chela/internal/core/work"
)

// abandonedNote is added to a session whose work was given up, so that the model does not later redo what may
// have been done already.
const abandonedNote = "[Note from chela: the work on the last request above was ended, because %s. " +
	"It may have been carried out in full, in part or not at all. Do not resume it unless the user asks, and check the current state first.]"

// Abandoned is a message whose processing was given up by a restore or a salvage.
type Abandoned struct {
	SessionKey string `json:"sessionKey"`
	InputID    string `json:"inputId"`
	Started    bool   `json:"started"`
	Preview    string `json:"preview,omitempty"` // the start of the message, if it had not begun to run
}

// abandon fails every unfinished run and waiting input. It is for a database that cannot tell how much of that
// work has been done.
func (tx *tx) abandon(why string) (abandoned []Abandoned) {
	outcome := work.Outcome{Status: work.Failed, Cause: work.CauseCrashed,
		Error: "this message was given up, because " + why + "; check what was done, then send it again"}
	tx.exec(`UPDATE calls SET state = 'started' WHERE state != 'finished'`)
	tx.exec(`UPDATE subagents SET state = 'stopped', report = NULL WHERE state = 'working'`)
	tx.endBackground("", "", "was given up, because "+why)
	// Pending messages may have been sent since, and a preview may have been edited into its reply.
	tx.exec(`DELETE FROM previews`)
	tx.exec(`UPDATE outbox SET state = 'failed', error = ? WHERE state = 'pending'`, "it may have been sent already: "+why)
	keys, err := list[string](tx.querier,
		`SELECT session_key FROM runs WHERE state != 'ended' UNION SELECT session_key FROM inputs WHERE run_id IS NULL`)
	tx.check(err)
	for _, key := range keys {
		session := tx.ensureSession(key, "")
		abandoned = append(abandoned, tx.abandonSession(session, outcome)...)
		tx.appendEntry(session, "", syntheticEntry(fmt.Sprintf(abandonedNote, why)))
	}
	return abandoned
}

func (tx *tx) abandonSession(session Session, outcome work.Outcome) (abandoned []Abandoned) {
	if run, err := activeRun(tx.querier, session.Key); tx.found(err) {
		run.input.SessionKey = session.Key
		for _, id := range tx.endRun(run, outcome).Inputs {
			abandoned = append(abandoned, Abandoned{SessionKey: session.Key, InputID: id, Started: true})
		}
	}
	for {
		in, err := firstWaiting(tx.querier, session.Key, noLimit)
		if !tx.found(err) {
			return abandoned
		}
		tx.check(tx.row(`SELECT id FROM inputs WHERE seq = ?`, in.seq).scan(&in.ID)) // the id in a damaged envelope may be wrong
		tx.loadMessage(&in)
		if in.SessionKey = session.Key; !in.Compact && in.transcript == session.transcript {
			tx.appendEntry(session, in.ID, in.entry()) // so that its text is not lost
		}
		tx.settle(in.Input, outcome)
		abandoned = append(abandoned, Abandoned{SessionKey: session.Key, InputID: in.ID, Preview: texts.Line(document.Caption(in.Message.Content), 80)})
	}
}
