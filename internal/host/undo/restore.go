package undo

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"chela/internal/base/fspath"
)

// tempName is the name under which a file is written before it gets its own. It is always the same, so that an undo
// which was cut off leaves nothing behind once it is run again.
const tempName = ".chela-undo.tmp"

// keepCopies copies the contents that a plan would destroy and the store lacks, so that the plan can be reversed.
func (t *tx) keepCopies(turn int64, p plan, redo bool, limits Limits) {
	query := `UPDATE changes SET new = ? WHERE turn = ? AND path = ?`
	if redo {
		query = `UPDATE changes SET old = ? WHERE turn = ? AND path = ?`
	}
	for _, s := range p.steps {
		if !s.needsCopy() {
			continue
		}
		saved := s.now
		if !t.makeRoom(limits, saved.size) {
			s.skipped = reasonOnlyCopy
		} else if _, err := t.saveContent(s.path, &saved); err != nil {
			s.skipped = fspath.Cause(err).Error()
		} else {
			t.exec(query, saved.appendTo(nil), turn, s.path)
		}
	}
}

// restore carries a plan out, and reports whether every step that it tried succeeded. Each step is one rename, removal
// or change of mode, so a crash leaves every file whole.
func (t *tx) restore(p plan) (ok bool) {
	ok = true
	const maxSynced = 200 // waiting for the disk after each of many files would take minutes
	synced := len(p.steps) <= maxSynced
	pass := func(steps []*step, applies func(*step) bool, do func(dir *os.Root, name string, s *step) error) {
		defer t.folders.close()
		for _, s := range steps {
			if s.skipped != "" || !applies(s) {
				continue
			}
			dir, name, err := t.folders.parentOf(s.path)
			if err == nil {
				err = do(dir, name, s)
			}
			if err != nil {
				s.skipped, ok = fspath.Cause(err).Error(), false
			}
		}
	}
	write := func(dir *os.Root, name string, s *step) error { return t.write(dir, name, s, synced) }
	backward := slices.Clone(p.steps)
	slices.Reverse(backward)

	if p.resumed {
		t.removeTemporaryFiles(p.steps)
	}
	pass(p.steps, func(s *step) bool { return s.to.kind == kindFolder || s.now.kind == kindFolder }, openUpFolder)
	pass(p.steps, func(s *step) bool { return s.moveFrom != nil }, moveBack)
	pass(backward, func(s *step) bool { return s.to.kind == kindAbsent || s.removesFolder() }, remove)
	pass(p.steps, func(s *step) bool { return s.to.hasContent() && !s.now.sameContent(s.to) }, write)
	pass(backward, func(s *step) bool { return s.to.kind != kindAbsent && s.now.mode != s.to.mode }, setMode)
	return ok
}

func (t *tx) removeTemporaryFiles(steps []*step) {
	for _, s := range steps {
		if dir, _, err := t.folders.parentOf(s.path); err == nil {
			_ = dir.Remove(tempName) // there is usually none
		}
		if s.now.kind == kindFolder {
			if dir, _, err := t.folders.parentOf(child(s.path, tempName)); err == nil {
				_ = dir.Remove(tempName)
			}
		}
	}
}

// verify returns an error unless the path still holds what the plan saw there.
func (s *step) verify() error {
	now, err := lstat(s.path)
	if errors.Is(err, fs.ErrNotExist) {
		now, err = state{}, nil
	}
	if err == nil && (now.kind != s.now.kind || now.hasContent() && now.identity() != s.now.identity()) {
		return errChanged
	}
	return err
}

// openUpFolder makes a folder that is wanted, and makes it or one that is to be emptied writable for now.
func openUpFolder(dir *os.Root, name string, s *step) error {
	if s.now.kind != kindFolder {
		if err := remove(dir, name, s); err != nil {
			return err
		}
		if err := dir.Mkdir(name, 0o700); err != nil {
			return err
		}
		s.now = state{kind: kindFolder, mode: fs.ModeDir} // no wanted mode equals this one, so setMode will run
		keepOwner(dir, name, s.to)
		return nil
	}
	if err := s.verify(); err != nil || s.now.mode&0o700 == 0o700 {
		return err
	}
	s.now.mode |= 0o700
	return dir.Chmod(name, s.now.mode)
}

func moveBack(dir *os.Root, name string, s *step) error {
	source := s.moveFrom
	from, err := openFolder(filepath.Dir(source.path))
	if err != nil {
		return err
	}
	defer from.Close()
	if err := errors.Join(s.verify(), source.verify()); err != nil {
		return errChanged
	}
	if err := moveBetween(from, filepath.Base(source.path), dir, name); err != nil {
		return err
	}
	s.now, source.now, source.movedAway = source.now, state{}, false
	return nil
}

var errNotMoved = errors.New("it could not be moved back")

func remove(dir *os.Root, name string, s *step) error {
	if s.movedAway {
		return errNotMoved
	}
	if err := s.verify(); err != nil || s.now.kind == kindAbsent {
		return err
	}
	if err := dir.Remove(name); err != nil {
		return err
	}
	s.now = state{}
	return nil
}

func setMode(dir *os.Root, name string, s *step) error {
	if err := s.verify(); err != nil {
		return err
	}
	return dir.Chmod(name, s.to.mode)
}

// write puts a file or a link in place by a rename, which replaces a link and never writes through it.
func (t *tx) write(dir *os.Root, name string, s *step, synced bool) (err error) {
	if s.movedAway {
		return errNotMoved
	}
	_ = dir.Remove(tempName) // there is usually none
	if s.to.kind == kindLink {
		var target []byte
		if target, err = t.loadContent(s.to.hash); err == nil {
			err = dir.Symlink(string(target), tempName)
			keepOwner(dir, tempName, s.to)
		}
	} else {
		err = t.writeTemporary(dir, s, synced)
	}
	if err == nil {
		err = s.verify()
	}
	if err == nil {
		err = dir.Rename(tempName, name)
	}
	if err != nil {
		_ = dir.Remove(tempName) // it may not have been made
		return err
	}
	s.now = s.to
	return nil
}

func (t *tx) writeTemporary(dir *os.Root, s *step, synced bool) error {
	file, err := dir.OpenFile(tempName, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := t.copyContent(file, s.to.hash); err != nil {
		return err
	}
	keepOwner(dir, tempName, s.to)
	if err := file.Chmod(s.to.mode); err != nil {
		return err
	}
	// A deleted file gets its date back. A changed one gets today's, so that build tools see the change.
	if s.from.kind == kindAbsent {
		_ = dir.Chtimes(tempName, time.Time{}, time.Unix(0, s.to.modified)) // the content matters more
	}
	if synced {
		return file.Sync()
	}
	return nil
}

// keepOwner gives a new file its old owner and group, as far as this user may.
func keepOwner(dir *os.Root, name string, s state) { _ = dir.Lchown(name, int(s.uid), int(s.gid)) }
