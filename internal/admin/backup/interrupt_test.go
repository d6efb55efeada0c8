package backup

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"chela/internal/base/fspath"
	"chela/internal/config"
	"chela/internal/host/sandbox"
	"chela/internal/store"
	"chela/internal/testkit/apptest"
	"chela/internal/testkit/check"
)

// halfReplaced returns a state folder as a restore leaves it that was killed after some of its five moves.
func halfReplaced(r *apptest.Rig, moved int) (state string, p plan) {
	state = r.TempDir()
	for _, name := range []string{"chela.json", "workspace/note", "only-old"} {
		put(r, filepath.Join(state, name), "old")
	}
	for _, name := range []string{"chela.json", "workspace/note"} {
		put(r, filepath.Join(state, stagedFolder, name), "new")
	}
	p, err := writePlan(state, "restore", "before-restore", func(name string) bool { return !isTransient(name) })
	r.Must(err)
	for _, m := range p.moves(state)[:moved] {
		r.Must(m.run(filepath.Join(state, p.Aside)))
	}
	return state, p
}

func contents(dir string) string {
	return read(dir, "chela.json") + "," + read(dir, "workspace/note") + "," + read(dir, "only-old")
}

func TestAKilledRestoreIsFinished(t *testing.T) {
	r := apptest.New(t, apptest.Setup{})
	for moved := range 6 {
		state, p := halfReplaced(r, moved)
		if _, err := store.Open(t.Context(), state, store.Options{}); !errors.Is(err, store.ErrHalfReplaced) {
			t.Errorf("after %d moves, the store opens with %v", moved, err)
		}
		done, err := Recover(state)
		if err != nil || !strings.Contains(done, "restore was interrupted") || fspath.Exists(filepath.Join(state, store.StagingFolder)) {
			t.Errorf("after %d moves: %q, %v", moved, done, err)
		}
		if got := contents(state) + " " + contents(filepath.Join(state, p.Aside)); got != "new,new, old,old,old" {
			t.Errorf("after %d moves: %s", moved, got)
		}
	}
}

func TestFinishingKeepsAFileThatWasWrittenMeanwhile(t *testing.T) {
	r := apptest.New(t, apptest.Setup{})
	state, p := halfReplaced(r, 3)
	put(r, filepath.Join(state, "chela.json"), "edited")
	_, err := Recover(state)
	if err != nil || contents(state) != "new,new," || read(state, p.Aside, "chela.json-2") != "edited" {
		t.Errorf("%s, %v", contents(state), err)
	}
}

func TestARestoreThatCannotBeFinishedIsUndone(t *testing.T) {
	r := apptest.New(t, apptest.Setup{})
	for moved := range 5 {
		state, _ := halfReplaced(r, moved)
		r.Must(os.RemoveAll(filepath.Join(state, stagedFolder, "workspace")))
		if _, err := Recover(state); err == nil || contents(state) != "old,old,old" || fspath.Exists(filepath.Join(state, store.StagingFolder)) {
			t.Errorf("after %d moves: %s, %v", moved, contents(state), err)
		}
	}
}

func TestWhatAKilledProcessWasPreparingIsRemoved(t *testing.T) {
	r, dir := apptest.New(t, apptest.Setup{}), t.TempDir()
	r.Must(r.App.Close())
	live, remove, err := newScratch(r.State, dir)
	r.Must(err)
	defer remove()
	stale := filepath.Join(dir, scratchPrefix+"dead")
	r.Must(sandbox.RecordPartialBackup(r.State, stale))
	put(r, filepath.Join(stale, store.FileName), "half")
	put(r, filepath.Join(r.State, stagedFolder, store.FileName), "half")
	done, err := Recover(r.State)
	if done != "" || err != nil || fspath.Exists(stale) || !fspath.Exists(live) || fspath.Exists(filepath.Join(r.State, store.StagingFolder)) {
		t.Errorf("%q, %v; the dead backup's folder exists: %v; the live one's: %v", done, err, fspath.Exists(stale), fspath.Exists(live))
	}
}

func TestAnInterruptChangesNothing(t *testing.T) {
	r, dir := apptest.New(t, apptest.Setup{}), t.TempDir()
	archive, _ := save(r)
	r.Say("after the backup")
	r.Must(r.App.Close())
	before := read(r.State, store.FileName)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, backupErr := Create(ctx, Source{Paths: config.Paths{State: r.State}}, filepath.Join(dir, "b.zip"))
	_, restoreErr := Restore(ctx, archive, r.State, 0)
	if !errors.Is(backupErr, context.Canceled) || !errors.Is(restoreErr, context.Canceled) {
		t.Errorf("got %v and %v", backupErr, restoreErr)
	}
	if left, _ := os.ReadDir(dir); len(left) > 0 || read(r.State, store.FileName) != before || fspath.Exists(filepath.Join(r.State, store.StagingFolder)) {
		t.Errorf("the state changed, or %v is left", left)
	}
}

func TestRestoreBoundsWhatItUnpacks(t *testing.T) {
	r := apptest.New(t, apptest.Setup{})
	put(r, filepath.Join(r.State, "zeros"), strings.Repeat("\x00", 3<<20))
	archive, _ := save(r)
	_, err := Restore(t.Context(), archive, t.TempDir(), 2<<20)
	check.ErrorContains(t, err, "over the limit of 2 MB", "over the limit")
	if _, err := Restore(t.Context(), archive, t.TempDir(), 4<<20); err != nil {
		t.Errorf("under the limit: %v", err)
	}

	var huge bytes.Buffer
	w := zip.NewWriter(&huge)
	_, err = w.CreateRaw(&zip.FileHeader{Name: "state/huge", Method: zip.Deflate, UncompressedSize64: 2 << 30})
	r.Must(err)
	manifest, err := w.Create(manifestName)
	r.Must(err)
	_, err = manifest.Write([]byte(`{"format": 1, "files": 1}`))
	r.Must(errors.Join(err, w.Close(), os.WriteFile(archive, huge.Bytes(), 0o600)))
	_, err = Restore(t.Context(), archive, t.TempDir(), 0)
	check.ErrorContains(t, err, "2049 MB, over the limit of 1024 MB", "by default")
}

func TestABackupIsKnownByItsContentAndLeftOutOfTheNext(t *testing.T) {
	r := apptest.New(t, apptest.Setup{})
	archive, _ := save(r)
	renamed := filepath.Join(r.State, "workspace", "holiday.dat")
	put(r, renamed, read(archive))
	_, manifest := save(r)
	if left := manifest.LeftOut[0]; !sandbox.IsBackup(renamed) || left.Why != "an earlier backup" {
		t.Errorf("left out: %+v", manifest.LeftOut)
	}
}
