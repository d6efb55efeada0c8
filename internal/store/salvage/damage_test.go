package salvage

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"chela/internal/store"
	"chela/internal/testkit/check"
)

func TestALostOrCutOffFileIsNotANewInstallation(t *testing.T) {
	w := newCrashedDB(t)
	for name, c := range map[string]struct{ db, log []byte }{
		"empty":                      {[]byte{}, nil},
		"empty, with its log":        {[]byte{}, w.log},
		"gone, with its log":         {nil, w.log},
		"gone, with an empty log":    {nil, []byte{}},
		"one byte":                   {w.db[:1], nil},
		"the header":                 {w.db[:100], w.log},
		"one page":                   {w.db[:crashedPage], nil},
		"half":                       {w.db[:len(w.db)/2/crashedPage*crashedPage], nil},
		"half, with its log":         {w.db[:len(w.db)/2/crashedPage*crashedPage], w.log},
		"all but the last few bytes": {w.db[:len(w.db)-10], nil},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			files := map[string][]byte{store.FileName: c.db, store.FileName + "-wal": c.log}
			for name, data := range files {
				if data != nil {
					check.Must(w, os.WriteFile(filepath.Join(dir, name), data, 0o600))
				}
			}
			_, openErr := store.Open(t.Context(), dir, store.Options{})
			_, backupErr := store.Backup(t.Context(), dir, t.TempDir())
			for _, err := range []error{openErr, backupErr, store.Inspect(t.Context(), dir, func(store.ReadOnly) error { return nil })} {
				if !errors.Is(err, store.ErrDamaged) || !store.Exists(dir) {
					t.Errorf("got %v", err)
				}
			}
			for name, want := range files {
				if got, _ := os.ReadFile(filepath.Join(dir, name)); !bytes.Equal(got, want) {
					t.Errorf("%s was changed", name)
				}
			}
			if report, err := Run(t.Context(), dir, t.TempDir()); err != nil || report.Healthy {
				t.Errorf("salvage: %+v, %v", report, err)
			}
		})
	}
}

func TestAKilledStartOrGatewayRecovers(t *testing.T) {
	w := newCrashedDB(t)
	header := filepath.Join(t.TempDir(), store.FileName)
	db := connect(header)
	_, err := db.Exec(`PRAGMA journal_mode = WAL`)
	check.Must(w, err, db.Close())
	onlyHeader, err := os.ReadFile(header)
	check.Must(w, err)
	for name, c := range map[string]struct {
		files    map[string][]byte
		sessions int
	}{
		"before the header":     {map[string][]byte{store.FileName + "-new": {}, store.FileName + "-new-journal": {1, 2}}, 0},
		"before the rename":     {map[string][]byte{store.FileName + "-new": onlyHeader}, 0},
		"before the tables":     {map[string][]byte{store.FileName: onlyHeader, store.FileName + "-wal": {}}, 0},
		"before the checkpoint": {map[string][]byte{store.FileName: w.db, store.FileName + "-wal": w.log}, crashedSessions},
	} {
		dir := t.TempDir()
		for file, data := range c.files {
			check.Must(w, os.WriteFile(filepath.Join(dir, file), data, 0o600))
		}
		s, err := store.Open(t.Context(), dir, store.Options{})
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if got, err := s.Check(t.Context()); err != nil || got.Sessions != c.sessions {
			t.Errorf("%s: %+v, %v", name, got, err)
		}
		check.Must(w, s.Close())
	}
}
