package store

import (
	"strings"

	"chela/internal/core/llm"
	"chela/internal/core/transcript"
	"chela/internal/core/work"
)

// entriesOf returns what an input adds to the transcript, and uses up the notes that wait for it.
// Doing so only now means that a message which is withdrawn from the queue takes no note with it.
func (tx *tx) entriesOf(in waitingInput) ([]transcript.Entry, error) {
	e := in.entry()
	if public, err := tx.takeChatNotes(in); err != nil {
		return nil, err
	} else if public != "" {
		e.Message.Preamble = public + "\n" + e.Message.Preamble
	}
	notes, err := tx.takeNotes(in)
	e.Said = in.Audience().Overheard() && in.Said()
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

// takeChatNotes returns the notes that anyone's turn may read.
func (tx *tx) takeChatNotes(in waitingInput) (string, error) {
	if in.Call != nil {
		return "", nil
	}
	return tx.consumeNotes(` WHERE session_key = ? AND line != '' AND kind = ?`, in.SessionKey, NoteChat)
}

// takeNotes returns the notes that were waiting for the owner's next turn when in arrived. Later
// ones stay, since the sender chose the turn's tools without knowing of them.
func (tx *tx) takeNotes(in waitingInput) (string, error) {
	// A turn that is made for other people leaves the notes of a session in which the owner talks too.
	forOthers := in.Options.Public && (in.From.Local || work.Shared(in.SessionKey))
	if !in.From.Owner || in.Call != nil || forOthers {
		return "", nil
	}
	return tx.consumeNotes(` WHERE session_key = ? AND line != '' AND at <= ?`, in.SessionKey, in.acceptedAt)
}

func (tx *tx) consumeNotes(where string, args ...any) (string, error) {
	lines, err := list[string](tx.querier, `SELECT line FROM asides`+where+` ORDER BY n`, args...)
	if err != nil || len(lines) == 0 {
		return "", err
	}
	return strings.Join(lines, "\n\n"), tx.exec(`UPDATE asides SET line = ''`+where, args...)
}
