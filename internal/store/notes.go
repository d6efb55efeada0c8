package store

import (
	"strings"

	"chela/internal/llm"
	"chela/internal/transcript"
	"chela/internal/work"
)

// entriesOf returns what an input adds to the transcript, and uses up the notes that wait for it.
// Doing so only now means that a message which is withdrawn from the queue takes no note with it.
func (tx *tx) entriesOf(in queued) ([]transcript.Entry, error) {
	notes, err := tx.takeNotes(in)
	e := in.entry()
	e.Said = in.Audience() == work.Mixed && in.Said()
	switch {
	case err != nil || notes == "":
	case e.Said: // guests will see the message, and must not see the notes
		private := llm.UserText(notes)
		private.Synthetic = true
		return []transcript.Entry{transcript.Of(private), e}, nil
	default:
		e.Message.Preamble = notes + "\n\n" + e.Message.Preamble
	}
	return []transcript.Entry{e}, err
}

// takeNotes returns the notes that were waiting for the owner's next turn when in arrived. Later
// ones stay, since the sender chose the turn's tools without knowing of them.
func (tx *tx) takeNotes(in queued) (string, error) {
	if !in.From.Owner || in.Call != nil {
		return "", nil
	}
	const waiting = ` WHERE session_key = ? AND line != '' AND at <= ?`
	lines, err := list[string](tx.querier, `SELECT line FROM asides`+waiting+` ORDER BY n`, in.SessionKey, in.acceptedAt)
	if err != nil || len(lines) == 0 {
		return "", err
	}
	return strings.Join(lines, "\n\n"), tx.exec(`UPDATE asides SET line = ''`+waiting, in.SessionKey, in.acceptedAt)
}
