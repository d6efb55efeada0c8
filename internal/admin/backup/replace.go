package backup

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"chela/internal/base/atomicfile"
	"chela/internal/base/fspath"
	"chela/internal/store"
)

// stagedFolder holds the new state until it is moved into place. It is relative to the state folder.
const stagedFolder = store.StagingFolder + "/new"

// plan says how the staged files take the place of the present ones. It is on disk before the first
// move, so that another process can make the remaining moves if this one is killed.
type plan struct {
	Command string   `json:"command"` // "restore" or "salvage"
	Aside   string   `json:"aside"`   // the folder for the old files, relative to the state folder
	Old     []string `json:"old"`
	New     []string `json:"new"`
}

// withStaging locks the state folder exclusively, and calls do with an empty folder for the new state.
func withStaging(state string, do func(staged string) error) error {
	lock, err := store.LockExclusive(state)
	if err != nil {
		return err
	}
	defer lock.Close()
	if _, err := finishPlan(state); err != nil {
		return err
	}
	defer clearStaging(state)
	staged := filepath.Join(state, stagedFolder)
	if err := os.MkdirAll(staged, 0o700); err != nil {
		return err
	}
	return do(staged)
}

// clearStaging removes the staging folder, unless a plan still needs it.
func clearStaging(state string) {
	if !fspath.Exists(filepath.Join(state, store.ReplacePlan)) {
		_ = os.RemoveAll(filepath.Join(state, store.StagingFolder)) // if this fails, the next command removes it
	}
}

// replace sets aside the entries of the state folder that isOld selects, and moves the staged entries in. It returns
// the folder that holds the old entries, or "" if there were none.
func replace(state, command, label string, isOld func(name string) bool) (aside string, err error) {
	p, err := writePlan(state, command, label, isOld)
	if err != nil {
		return "", fmt.Errorf("nothing was changed: %w", err)
	}
	if err := p.apply(state); err != nil || len(p.Old) == 0 {
		return "", err
	}
	return filepath.Join(state, p.Aside), nil
}

func writePlan(state, command, label string, isOld func(name string) bool) (plan, error) {
	aside := freeName(filepath.Join(state, asideFolder, timestamp(time.Now())+"-"+label))
	p := plan{Command: command, Aside: filepath.Join(asideFolder, filepath.Base(aside))}
	staged := filepath.Join(state, stagedFolder)
	var oldErr, newErr error
	p.Old, oldErr = names(state, isOld)
	p.New, newErr = names(staged, func(name string) bool { return !isTransient(name) })
	if err := errors.Join(oldErr, newErr); err != nil {
		return p, err
	}
	// The staged files were synced as they were written, but their names were not.
	err := filepath.WalkDir(staged, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			atomicfile.SyncDir(path)
		}
		return err
	})
	if err != nil {
		return p, err
	}
	atomicfile.SyncDir(state)
	data, _ := json.Marshal(p) // a struct of strings always encodes
	return p, atomicfile.Write(filepath.Join(state, store.ReplacePlan), data, 0o600)
}

// finishPlan carries out the plan that a killed process left, if any, and clears the staging folder.
// The caller holds store.LockExclusive.
func finishPlan(state string) (p plan, err error) {
	defer clearStaging(state)
	path := filepath.Join(state, store.ReplacePlan)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return p, nil
	} else if err == nil {
		err = json.Unmarshal(data, &p)
	}
	if err != nil {
		return p, fmt.Errorf("a restore or a salvage was interrupted, and its plan cannot be read (%w); remove %s and run it again", err, path)
	}
	if err := p.apply(state); err != nil {
		return p, fmt.Errorf("an interrupted %s could not be finished: %w", p.Command, err)
	}
	return p, nil
}

// move is one rename of a plan.
type move struct {
	from, to string
	incoming bool // from the staging folder
}

func (p plan) moves(state string) (moves []move) {
	for _, name := range p.Old {
		moves = append(moves, move{from: filepath.Join(state, name), to: filepath.Join(state, p.Aside, name)})
	}
	for _, name := range p.New {
		moves = append(moves, move{from: filepath.Join(state, stagedFolder, name), to: filepath.Join(state, name), incoming: true})
	}
	return moves
}

// apply makes the moves that have not been made yet. If one fails, it undoes the earlier ones. The plan is removed
// once the state is entirely new or entirely old.
func (p plan) apply(state string) error {
	moves, aside := p.moves(state), filepath.Join(state, p.Aside)
	var failure error
	for i, m := range moves {
		if failure = m.run(aside); failure == nil {
			continue
		}
		for _, done := range slices.Backward(moves[:i]) {
			if err := os.Rename(done.to, done.from); err != nil && fspath.Exists(done.to) {
				return fmt.Errorf("%w; part of the old state is in %s and cannot be moved back (%w). Remove the cause, and any chela command finishes the %s",
					failure, aside, err, p.Command)
			}
		}
		_ = os.Remove(aside) // this succeeds only if it is empty
		failure = fmt.Errorf("nothing was changed: %w", failure)
		break
	}
	for _, dir := range []string{aside, filepath.Dir(aside), state} {
		atomicfile.SyncDir(dir)
	}
	err := os.Remove(filepath.Join(state, store.ReplacePlan))
	atomicfile.SyncDir(filepath.Join(state, store.StagingFolder))
	return errors.Join(failure, err)
}

// run makes the move, unless it was made before.
func (m move) run(aside string) error {
	setAside := func(from, to string) error {
		if err := os.MkdirAll(aside, 0o700); err != nil {
			return err
		}
		return os.Rename(from, to)
	}
	switch source, target := fspath.Exists(m.from), fspath.Exists(m.to); {
	case !m.incoming && (target || !source), m.incoming && target && !source:
		return nil
	case !m.incoming:
		return setAside(m.from, m.to)
	case target: // something else has taken the name meanwhile
		if err := setAside(m.to, freeName(filepath.Join(aside, filepath.Base(m.to)))); err != nil {
			return err
		}
	}
	return os.Rename(m.from, m.to)
}

func names(dir string, keep func(name string) bool) (kept []string, err error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if keep(entry.Name()) {
			kept = append(kept, entry.Name())
		}
	}
	return kept, err
}

// freeName returns path, with a number added if it is taken.
func freeName(path string) string {
	name := path
	for n := 2; fspath.Exists(name); n++ {
		name = path + "-" + strconv.Itoa(n)
	}
	return name
}
