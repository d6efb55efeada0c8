//go:build unix

package sandbox

import (
	"archive/zip"
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"chela/internal/testkit/check"
)

// backup writes an archive that starts as chela's do, and returns its path and size.
func (w *testHome) backup(name string) (string, int64) {
	var data bytes.Buffer
	archive := zip.NewWriter(&data)
	entry, err := archive.CreateHeader(&zip.FileHeader{Name: "state/chela.db"})
	check.Must(w, err)
	_, err = entry.Write([]byte("SECRET" + name))
	check.Must(w, err)
	check.Must(w, archive.Close())
	path := filepath.Join(w.home, name)
	w.write(path, data.String())
	return path, int64(data.Len())
}

func TestBackupsAreHiddenWhereverTheyAre(t *testing.T) {
	eachBackend(t, func(t *testing.T, open func(root, workspace, settings string) *testHome) {
		w := open(outsideTemp(t), "work", "") // it has run a command, so these are made in the middle of a run
		for _, name := range []string{"Documents/mine", "work/sub/keep.dat", "../elsewhere/b.zip"} {
			path, size := w.backup(name)
			check.Must(w, RecordBackup(w.state, path, size))
			w.agree(path, none)
		}
		w.fails("mv sub/keep.dat sub/other || mv sub moved || ln sub/keep.dat sub/link")

		partial := filepath.Join(w.work, "partial")
		check.Must(w, RecordPartialBackup(w.state, partial))
		w.write(filepath.Join(partial, "chela.db"), "SECRET")
		w.fails("cat partial/chela.db")

		for i := range 2 * nearbyEntries { // more than the scan of nearby folders covers
			w.write(filepath.Join(w.work, "a", fmt.Sprint(i)), "")
		}
		for _, to := range []string{"work/a/b/c/renamed", "work/sub/holiday.jpg"} {
			from, size := w.backup("work/sub/moving")
			check.Must(w, RecordBackup(w.state, from, size))
			check.Must(w, os.MkdirAll(filepath.Dir(filepath.Join(w.home, to)), 0o700))
			check.Must(w, os.Rename(from, filepath.Join(w.home, to)))
			w.agree(filepath.Join(w.home, to), none)
			w.write(from, "open")
			w.agree(from, Write)
		}
	})
}

func TestBackupsThatWereNeverRecordedAreHidden(t *testing.T) {
	w := newTestHome(t, outsideTemp(t), "work", "")
	recorded, size := w.backup("b.zip")
	check.Must(w, RecordBackup(w.state, recorded, size))
	data := check.ReadFile(w, recorded)
	copied := filepath.Join(w.work, "sub", "copy")
	w.write(copied, data)
	old, _ := w.backup("Documents/2025/Old.ZIP")
	w.write(filepath.Join(w.work, "chela-backup-notes.zip"), "open")
	w.agree(copied, none)
	w.agree(old, none)
	w.agree(filepath.Join(w.work, "chela-backup-notes.zip"), Write)
}

func TestWhatWasSetAsideStaysHidden(t *testing.T) {
	w := newTestHome(t, outsideTemp(t), "work", `readable: ["~/deep/state/set-aside/1"]`)
	w.write(filepath.Join(w.state, "set-aside", "1", ".env"), "SECRET")
	w.write(filepath.Join(w.home, "disk", "doctor-1", "chela.json"), "SECRET")
	check.Must(w, os.Symlink(filepath.Join(w.home, "disk"), filepath.Join(w.state, "backups")))
	w.agree(filepath.Join(w.state, "set-aside", "1", ".env"), none)
	w.agree(filepath.Join(w.home, "disk", "doctor-1", "chela.json"), none)
}
