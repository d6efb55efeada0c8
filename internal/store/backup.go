package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"strings"

	"chela/internal/base/oslock"
	"chela/internal/base/texts"
	"chela/internal/core/llm"
	"chela/internal/core/transcript"
	"chela/internal/core/work"
)

// ErrInUse refuses to replace a database that is open.
var ErrInUse = errors.New("another chela is using this state folder; stop the gateway and any chats, then try again")

// ErrBeingReplaced refuses to open a database while a restore or a salvage has it.
var ErrBeingReplaced = errors.New("a restore or a salvage is under way; try again when it has finished")

// abandonedNote keeps a model from taking up, in a later turn, work that may have been done.
const abandonedNote = "[Note from chela: the work on the last request above was ended, because %s. " +
	"It may have been carried out in full, in part or not at all. Do not resume it unless the user asks, and check the current state first.]"

// IsStoreFile reports whether name, in a state folder, is one of the store's files.
func IsStoreFile(name string) bool {
	name = strings.ToLower(name)
	return name == FileName || strings.HasPrefix(name, FileName+"-") || name == reserveFileName || name == lockFileName
}

// LockExclusive keeps every chela from opening the store in dir, until the result is closed.
func LockExclusive(dir string) (io.Closer, error) {
	return lockStore(dir, (*oslock.File).TryLock, ErrInUse)
}

// LockShared keeps a restore or a salvage from starting in dir, until the result is closed.
func LockShared(dir string) (io.Closer, error) {
	return lockStore(dir, (*oslock.File).TryShare, ErrBeingReplaced)
}

func lockStore(dir string, try func(*oslock.File, string) (bool, error), taken error) (io.Closer, error) {
	locks, err := oslock.Open(filepath.Join(dir, lockFileName))
	if err != nil {
		return nil, err
	}
	if ok, err := try(locks, inUseLock); err != nil {
		return nil, errors.Join(err, locks.Close())
	} else if !ok {
		return nil, errors.Join(taken, locks.Close())
	}
	return locks, nil
}

// Contents says how much a database holds.
type Contents struct {
	Sessions int `json:"sessions"`
	Entries  int `json:"entries"`
}

// Backup copies the store in dir, as of one commit, to the folder to, and checks the copy. It
// holds up no writer, and leaves the original in its format. The caller holds Share.
func Backup(ctx context.Context, dir, to string) (Contents, error) {
	if err := checkFiles(ctx, dir); err == nil {
		db := connect(filepath.Join(dir, FileName))
		_, err = db.ExecContext(ctx, `VACUUM INTO ?`, filepath.Join(to, FileName))
		if err := errors.Join(classify(err), db.Close()); err != nil {
			return Contents{}, err
		}
	} else if !errors.Is(err, fs.ErrNotExist) {
		return Contents{}, err
	}
	return CheckCopy(ctx, to)
}

// Abandoned is a message whose work was ended by a restore or a salvage.
type Abandoned struct {
	SessionKey string `json:"sessionKey"`
	InputID    string `json:"inputId"`
	Started    bool   `json:"started"`
	Preview    string `json:"preview,omitempty"` // of one that was still waiting
}

// PrepareRestore checks the snapshot in dir and makes it fit for use. The work that was unfinished in it
// has probably been done since, so it is ended.
func PrepareRestore(ctx context.Context, dir string) (contents Contents, abandoned []Abandoned, err error) {
	s, err := open(ctx, dir, Options{})
	if err != nil {
		return contents, nil, err
	}
	if contents, err = s.Check(ctx); err == nil {
		err = s.writer.useWAL() // a snapshot comes without
	}
	if err == nil {
		err = s.write(ctx, func(tx *tx) (err error) {
			abandoned, err = tx.abandon("chela was restored from a backup that was made before it had finished")
			return err
		})
	}
	return contents, abandoned, errors.Join(err, s.Close())
}

// abandon ends every run and waiting input, for when the log cannot tell what has been done.
func (tx *tx) abandon(why string) (abandoned []Abandoned, err error) {
	outcome := work.Outcome{Status: work.Failed, Cause: work.CauseCrashed,
		Error: "this message was given up, because " + why + "; check what was done, then send it again"}
	if err := tx.exec(`UPDATE calls SET state = 'started' WHERE state != 'finished'`); err != nil {
		return nil, err
	}
	if err := tx.exec(`UPDATE subagents SET state = 'stopped', report = NULL WHERE state = 'working'`); err != nil {
		return nil, err
	}
	// These may have gone out since, and a preview may have become its reply.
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
		if err = tx.row(`SELECT id FROM inputs WHERE seq = ?`, in.seq).scan(&in.ID); err == nil { // a damaged envelope may disagree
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
