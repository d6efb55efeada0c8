package store

import (
	"context"
	"errors"

	"chela/internal/core/transcript"
	"chela/internal/core/work"
)

// ErrExists refuses an import into a session that has a conversation.
var ErrExists = errors.New("the session already has a conversation")

// Changed is the result of resetting, archiving, deleting or replacing a session.
type Changed struct {
	Session Session
	// Interrupted is the run that the change ended, if there was one. The inputs that were
	// waiting end when they reach Claim.
	Interrupted *Ended
	Subagents   SubagentEffects
	Commands    []BackgroundCommand // those of the session and its sub-agents that the change ended
}

// changeSession ends the session's run, stops its sub-agents and calls alter, in one transaction.
func (s *Store) changeSession(ctx context.Context, key, what string, alter func(*tx) Session) (Changed, error) {
	return writeResult(ctx, s, func(tx *tx) (c Changed, _ error) {
		if run, err := activeRun(tx.querier, key); tx.found(err) {
			c.Interrupted = new(tx.endRun(run, work.Outcome{Status: work.Aborted, Cause: work.CauseStopped, Error: "stopped, because the session was " + what}))
		}
		running := tx.backgroundCommands(isOpen + ` AND state = 'running'`)
		c.Subagents = tx.stopSubagents(key, "")
		tx.endBackground(key, key, "was ended when the session was "+what)
		for _, command := range running {
			c.Commands = append(c.Commands, tx.backgroundCommands(`id = ? AND state != 'running'`, command.ID)...)
		}
		c.Session = alter(tx)
		return c, nil
	})
}

// Reset gives a session an empty transcript, and creates the session if it is new. The old transcript can
// still be read by its id.
func (s *Store) Reset(ctx context.Context, key string) (Changed, error) {
	return s.changeSession(ctx, key, "reset", func(tx *tx) Session { return tx.newTranscript(key, "") })
}

// Archive makes a session refuse new work.
func (s *Store) Archive(ctx context.Context, key string) (Changed, error) {
	return s.changeSession(ctx, key, "archived", func(tx *tx) Session { return tx.setArchived(key, now()) })
}

// Unarchive undoes Archive.
func (s *Store) Unarchive(ctx context.Context, key string) (Session, error) {
	return writeResult(ctx, s, func(tx *tx) (Session, error) { return tx.setArchived(key, 0), nil })
}

func (tx *tx) setArchived(key string, at int64) Session {
	tx.exec(`UPDATE sessions SET archived_at = ? WHERE key = ?`, at, key)
	return tx.session(key)
}

// Delete erases a session with all its text, including replies that have not been sent yet. Its usage is kept,
// and so are the ids of its inputs, so that none of them runs again.
func (s *Store) Delete(ctx context.Context, key string) (Changed, error) {
	return s.delete(ctx, key, false)
}

// DeleteTemporary is Delete for a session that chela created for a single run. Messages that the run has
// queued are still sent.
func (s *Store) DeleteTemporary(ctx context.Context, key string) (Changed, error) {
	return s.delete(ctx, key, true)
}

func (s *Store) delete(ctx context.Context, key string, keepDeliveries bool) (Changed, error) {
	return s.changeSession(ctx, key, "deleted", func(tx *tx) Session {
		session := tx.session(key)
		if !keepDeliveries {
			s.eraseDeliveries(tx, key)
		}
		s.cache.take(session.transcript, 0)
		tx.eraseSession(key)
		return session
	})
}

func (tx *tx) eraseSession(key string) {
	tx.erase(key,
		`DELETE FROM entries WHERE transcript IN (SELECT n FROM transcripts WHERE session_key = ?)`,
		`DELETE FROM grants WHERE transcript IN (SELECT n FROM transcripts WHERE session_key = ?)`,
		`DELETE FROM given_addresses WHERE session_key = ?`,
		`DELETE FROM host_uses WHERE session_key = ?`,
		`DELETE FROM transcripts WHERE session_key = ?`,
		`DELETE FROM sessions WHERE key = ?`,
		`DELETE FROM snapshots WHERE session_key = ?`,
		`DELETE FROM subagents WHERE child_key = ? AND state != 'working'`,
		`DELETE FROM overheard WHERE session_key = ?`,
		`DELETE FROM downloads WHERE session_key = ?`,
		`DELETE FROM background_commands WHERE session_key = ?`,
		`DELETE FROM asides WHERE session_key = ?`,
		`DELETE FROM calls WHERE run IN (SELECT n FROM runs WHERE session_key = ?)`,
		`UPDATE runs SET input = '{}', outcome = json_remove(outcome, '$.reply', '$.compaction') WHERE session_key = ?`,
	)
}

// erase runs statements that each take arg, and overwrites the deleted data in the file.
func (tx *tx) erase(arg any, statements ...string) {
	tx.check(tx.writer.script(`PRAGMA secure_delete = ON`))
	for _, statement := range statements {
		tx.exec(statement, arg)
	}
	tx.check(tx.writer.script(`PRAGMA secure_delete = OFF`))
}

// Import stores entries as the transcript of the session at key. Unless replace is set, it returns ErrExists
// if the session already has a conversation.
func (s *Store) Import(ctx context.Context, key, wantedID string, entries []transcript.Entry, replace bool) (Changed, error) {
	return s.changeSession(ctx, key, "replaced by an import", func(tx *tx) Session {
		if tx.sessionOrZero(key).Entries > 0 && !replace {
			tx.check(ErrExists)
		}
		session := tx.newTranscript(key, wantedID)
		for _, e := range entries {
			tx.appendEntry(session, "", e)
		}
		tx.markImported(session.transcript, key)
		return tx.session(key)
	})
}

// ResetUnlessArchived is Reset for a guest, who may not bring an archived session back. It returns ErrArchived
// for such a session.
func (s *Store) ResetUnlessArchived(ctx context.Context, key string) (Changed, error) {
	return s.changeSession(ctx, key, "reset", func(tx *tx) Session {
		if tx.sessionOrZero(key).Archived() {
			tx.check(ErrArchived)
		}
		return tx.newTranscript(key, "")
	})
}
