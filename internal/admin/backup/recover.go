package backup

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"chela/internal/base/fspath"
	"chela/internal/base/oslock"
	"chela/internal/host/sandbox"
	"chela/internal/store"
)

// scratchLocks is the file that holds a lock for each scratch folder that a running backup is writing to.
const scratchLocks = "backup.lock"

// Recover finishes or undoes any backup, restore or salvage whose process was killed. It returns a
// sentence for the user if it changed the state.
func Recover(state string) (done string, err error) {
	removeStaleScratch(state)
	if !fspath.Exists(filepath.Join(state, store.StagingFolder)) {
		return "", nil
	}
	lock, err := store.LockExclusive(state)
	switch {
	case err != nil && !fspath.Exists(filepath.Join(state, store.ReplacePlan)):
		return "", nil // nothing has been moved, so the state is whole
	case errors.Is(err, store.ErrInUse):
		return "", store.ErrBeingReplaced
	case err != nil:
		return "", err
	}
	defer lock.Close()
	p, err := finishPlan(state)
	if err != nil || p.Command == "" {
		return "", err
	}
	done = fmt.Sprintf("A %s was interrupted, and has now been finished.", p.Command)
	if len(p.Old) > 0 {
		done += fmt.Sprintf(" What it replaced is in %s.", filepath.Join(state, p.Aside))
	}
	return done, nil
}

// newScratch makes a folder in dir for a backup that is being written. The folder is recorded first, so that the
// agent's commands cannot read it, and so that Recover finds it if this process is killed.
func newScratch(state, dir string) (scratch string, remove func(), err error) {
	scratch = filepath.Join(fspath.Resolved(dir), scratchPrefix+rand.Text()[:10])
	locks, err := oslock.Open(filepath.Join(state, scratchLocks))
	if err == nil {
		if locked, _ := locks.TryLock(scratch); locked {
			_ = sandbox.RecordPartialBackup(state, scratch) // Create warns if records cannot be written
		}
	}
	remove = func() {
		removeScratch(state, scratch)
		if locks != nil {
			_ = locks.Close() // nothing was written to it
		}
	}
	if err := os.Mkdir(scratch, 0o700); err != nil {
		remove()
		return "", nil, errors.Unwrap(err) // the temporary name would only confuse the user
	}
	return scratch, remove, nil
}

func removeStaleScratch(state string) {
	for _, scratch := range sandbox.PartialBackups(state) {
		locks, err := oslock.Open(filepath.Join(state, scratchLocks))
		if err != nil {
			return
		}
		if stale, _ := locks.TryLock(scratch); stale {
			removeScratch(state, scratch)
		}
		_ = locks.Close() // nothing was written to it
	}
}

func removeScratch(state, scratch string) {
	if strings.HasPrefix(filepath.Base(scratch), scratchPrefix) && os.RemoveAll(scratch) == nil {
		sandbox.ForgetPartialBackup(state, scratch)
	}
}
