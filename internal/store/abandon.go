package store

import (
	"errors"
	"fmt"

	"chela/internal/base/texts"
	"chela/internal/core/llm"
	"chela/internal/core/transcript"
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
func (tx *tx) abandon(why string) (abandoned []Abandoned, err error) {
	outcome := work.Outcome{Status: work.Failed, Cause: work.CauseCrashed,
		Error: "this message was given up, because " + why + "; check what was done, then send it again"}
	if err := tx.exec(`UPDATE calls SET state = 'started' WHERE state != 'finished'`); err != nil {
		return nil, err
	}
	if err := tx.exec(`UPDATE subagents SET state = 'stopped', report = NULL WHERE state = 'working'`); err != nil {
		return nil, err
	}
	// Pending messages may have been sent since, and a preview may have been edited into its reply.
	err = errors.Join(tx.exec(`DELETE FROM previews`),
		tx.exec(`UPDATE outbox SET state = 'failed', error = ? WHERE state = 'pending'`, "it may have been sent already: "+why))
	if err != nil {
		return nil, err
	}
	keys, err := list[string](tx.querier,
		`SELECT session_key FROM runs WHERE state != 'ended' UNION SELECT session_key FROM inputs WHERE run_id IS NULL`)
	if err != nil {
		return nil, err
	}
	for _, key := range keys {
		session, err := tx.ensureSession(key, "")
		if err != nil {
			return nil, err
		}
		ended, err := tx.abandonSession(session, outcome)
		if err != nil {
			return nil, err
		}
		abandoned = append(abandoned, ended...)
		note := llm.UserText(fmt.Sprintf(abandonedNote, why))
		note.Synthetic = true
		if _, err := tx.appendEntry(session, "", transcript.Of(note)); err != nil {
			return nil, err
		}
	}
	return abandoned, nil
}

func (tx *tx) abandonSession(session Session, outcome work.Outcome) (abandoned []Abandoned, err error) {
	var ended Ended
	run, err := activeRun(tx.querier, session.Key)
	if run.input.SessionKey = session.Key; err == nil {
		ended, err = tx.endRun(run, outcome)
	}
	for _, id := range ended.Inputs {
		abandoned = append(abandoned, Abandoned{SessionKey: session.Key, InputID: id, Started: true})
	}
	if ignoreNotFound(err) != nil {
		return nil, err
	}
	for {
		in, err := firstWaiting(tx.querier, session.Key, noLimit)
		if err != nil {
			return abandoned, ignoreNotFound(err)
		}
		if err = tx.row(`SELECT id FROM inputs WHERE seq = ?`, in.seq).scan(&in.ID); err == nil { // the id in a damaged envelope may be wrong
			err = tx.loadMessage(&in)
		}
		if in.SessionKey = session.Key; err == nil && !in.Compact && in.transcript == session.transcript {
			_, err = tx.appendEntry(session, in.ID, in.entry()) // so that its text is not lost
		}
		if err == nil {
			_, err = tx.settle(in.Input, outcome)
		}
		if err != nil {
			return nil, err
		}
		abandoned = append(abandoned, Abandoned{SessionKey: session.Key, InputID: in.ID, Preview: texts.Line(in.Message.Text(), 80)})
	}
}
