package backup

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"chela/internal/api"
	"chela/internal/core/event"
	"chela/internal/core/transcript"
	"chela/internal/core/work"
	"chela/internal/store"
	"chela/internal/testkit/apptest"
	"chela/internal/testkit/check"
	"chela/internal/testkit/fakemodel"
)

func save(r *apptest.Rig) (string, Manifest) {
	r.Helper()
	cfg := apptest.LoadConfig(r, r.Env)
	path := filepath.Join(r.TempDir(), "b.zip")
	manifest, err := Create(r.Context(), Source{Paths: cfg.Paths, ConfigFiles: cfg.Files, Workspaces: []string{r.Workspace}}, path)
	r.Must(err)
	return path, manifest.Manifest
}

func put(r *apptest.Rig, path, text string) {
	r.Helper()
	r.Must(os.MkdirAll(filepath.Dir(path), 0o700))
	r.Must(os.WriteFile(path, []byte(text), 0o700))
}

func read(path ...string) string {
	return check.ReadIfAny(filepath.Join(path...))
}

func TestRoundTrip(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs symbolic links and file modes")
	}
	r := apptest.New(t, apptest.Setup{})
	r.Say("before")
	outside := filepath.Join(t.TempDir(), "env")
	put(r, outside, "A=1")
	r.Must(os.Symlink(outside, filepath.Join(r.State, ".env")))
	for _, name := range []string{"workspace/笔记.sh", "workspace/Cargo.lock", "agents/main/keys.json", "logs/gateway.log", "gateway.json"} {
		put(r, filepath.Join(r.State, name), "old")
	}
	r.Must(os.Symlink(filepath.Dir(outside), filepath.Join(r.State, "workspace", "link")))
	archive, manifest := save(r)
	if info, err := os.Stat(archive); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the archive: %v, %v", info, err)
	}
	for name, want := range map[string]bool{
		".env": true, "agents": true, "base.json": true, "chela.db": true, "chela.json": true, "workspace": true,
		"logs": false, "gateway.json": false, "chela.lock": false, "chela.db-wal": false,
	} {
		if slices.Contains(manifest.TopLevelNames, name) != want {
			t.Errorf("holding %s should be %v: %v", name, want, manifest.TopLevelNames)
		}
	}
	if len(manifest.LeftOut) < 2 {
		t.Errorf("the logs and the outside workspace are not both named: %+v", manifest.LeftOut)
	}

	r.Say("after")
	put(r, filepath.Join(r.State, "workspace", "笔记.sh"), "new")
	if _, err := Restore(t.Context(), archive, r.State, 0); !errors.Is(err, store.ErrInUse) {
		t.Fatalf("a restore under an open store: %v", err)
	}
	if _, err := Salvage(t.Context(), r.State); !errors.Is(err, store.ErrInUse) {
		t.Fatalf("a salvage under an open store: %v", err)
	}
	r.Must(r.App.Close())
	restored, err := Restore(t.Context(), archive, r.State, 0)
	r.Must(err)
	link, _ := os.Readlink(filepath.Join(r.State, "workspace", "link"))
	script, err := os.Stat(filepath.Join(r.State, "workspace", "笔记.sh"))
	r.Must(err)
	got := strings.Join([]string{read(r.State, ".env"), read(r.State, "workspace/笔记.sh"), read(r.State, "workspace/Cargo.lock"),
		read(restored.SetAside, "workspace/笔记.sh"), link, script.Mode().String()}, " ")
	check.Equal(t, got, "A=1 old old new "+filepath.Dir(outside)+" -rwx------")
	if db := read(r.State, store.FileName); db[18] != 2 || !strings.Contains(read(restored.SetAside, store.FileName), "after") {
		t.Error("the database is not in WAL mode, or the old one was not set aside")
	}
	r.App, r.DB = r.Open()
	if entries := r.Entries(apptest.Main); len(entries) != 2 || r.Say("again").Status != work.OK {
		t.Errorf("the restored session has %d entries, or does not work", len(entries))
	}
}

func TestUnfinishedWorkIsNotRunAgain(t *testing.T) {
	r := apptest.New(t, apptest.Setup{})
	r.Model.Play(fakemodel.Reply{Calls: []fakemodel.Call{
		{Name: "exec", Args: `{"command": "echo x > begun; until [ -e go ]; do sleep 0.01; done"}`},
		{Name: "exec", Args: `{"command": "echo paid >> ledger"}`},
	}}, fakemodel.Reply{Text: "done"})
	later := apptest.Input("and then this")
	later.Mode = work.Followup
	ids := []string{r.Send(apptest.Input("pay")), r.Send(later)}
	for r.Read("begun") == "" {
		time.Sleep(5 * time.Millisecond)
	}
	archive, _ := save(r)
	r.Write("go", "")
	r.Wait(ids[1])
	r.Must(r.App.Close())

	restored, err := Restore(t.Context(), archive, r.State, 0)
	r.Must(err)
	if a := restored.Abandoned; len(a) != 2 || !a[0].Started || a[1].Preview != "and then this" {
		t.Errorf("abandoned: %+v", a)
	}
	r.App, r.DB = r.Open()
	if n, err := r.App.Recover(t.Context()); n != 0 || err != nil {
		t.Errorf("%d sessions have work left (%v)", n, err)
	}
	for _, id := range ids {
		if o := r.Wait(id); o.Status != work.Failed || !strings.Contains(o.Error, "restored") {
			t.Errorf("outcome: %+v", o)
		}
	}
	r.Say("what happened?")
	last := r.Model.LastRequest()
	if last.Results()[1] != transcript.Interrupted || !strings.Contains(last.Said(), "and then this") ||
		!strings.Contains(last.Said(), "Do not resume") || r.Read("ledger") != "paid\n" {
		t.Errorf("the ledger is %q, and the model heard %+v", r.Read("ledger"), last.Messages)
	}
}

func TestBackupWhileWriting(t *testing.T) {
	r := apptest.New(t, apptest.Setup{})
	r.Say("first")
	done := make(chan struct{})
	var writer sync.WaitGroup
	defer writer.Wait()
	defer close(done)
	writer.Go(func() {
		for {
			select {
			case <-done:
				return
			default:
			}
			if o, err := r.App.Turns.Run(t.Context(), api.TurnRequest{Input: apptest.Input("more"), OnEvent: func(event.Event) {}}); err != nil || o.Status != work.OK {
				t.Errorf("a turn during the backup: %+v, %v", o, err)
				return
			}
		}
	})
	for range 3 {
		before := len(r.Entries(apptest.Main))
		archive, _ := save(r)
		if restored, err := Restore(t.Context(), archive, filepath.Join(t.TempDir(), "new"), 0); err != nil || restored.Entries < before || restored.SetAside != "" {
			t.Errorf("with %d entries before: %+v, %v", before, restored, err)
		}
	}
}

func TestConfigFromElsewhereStaysInsideTheStateFolder(t *testing.T) {
	r, elsewhere := apptest.New(t, apptest.Setup{}), t.TempDir()
	r.Env["CHELA_CONFIG_PATH"] = filepath.Join(elsewhere, "my.json")
	put(r, r.Env["CHELA_CONFIG_PATH"], `{$include: "parts/a.json"}`)
	put(r, filepath.Join(elsewhere, "parts", "a.json"), `{}`)
	archive, _ := save(r)
	state := t.TempDir()
	restored, err := Restore(t.Context(), archive, state, 0)
	if err != nil || restored.Config != "saved-config/my.json" || read(state, "saved-config/parts/a.json") != "{}" {
		t.Errorf("%+v, %v", restored, err)
	}
}

type member struct {
	name, text string
	mode       fs.FileMode
}

func zipOf(r *apptest.Rig, members ...member) []byte {
	var data bytes.Buffer
	w := zip.NewWriter(&data)
	for _, m := range members {
		header := &zip.FileHeader{Name: m.name}
		header.SetMode(m.mode)
		to, err := w.CreateHeader(header)
		r.Must(err)
		_, err = io.WriteString(to, m.text)
		r.Must(err)
	}
	r.Must(w.Close())
	return data.Bytes()
}

func TestBadArchivesChangeNothing(t *testing.T) {
	r, outside := apptest.New(t, apptest.Setup{}), t.TempDir()
	r.Say("mine")
	archive, _ := save(r)
	r.Must(r.App.Close())
	before, good := read(r.State, store.FileName), read(archive)
	db := member{name: "state/chela.db", text: before}
	with := func(members ...member) []byte {
		return zipOf(r, append(members, member{name: manifestName, text: fmt.Sprintf(`{"format": 1, "files": %d}`, len(members))})...)
	}
	for _, c := range []struct {
		says string
		data []byte
	}{
		{"not a chela backup", nil},
		{"cut short", []byte(good[:len(good)/2])},
		{"no manifest", zipOf(r, db)},
		{"checksum", bytes.Replace(with(db, member{name: "state/a", text: "sound text"}), []byte("sound text"), []byte("wrong text"), 1)},
		{"newer chela", zipOf(r, db, member{name: manifestName, text: `{"format": 2}`})},
		{"newer chela", with(member{name: db.name, text: before[:62] + "\x09" + before[63:]})},
		{"altered", zipOf(r, db, member{name: manifestName, text: `{"format": 1, "files": 2}`})},
		{"no database", with(member{name: "state/a"})},
		{"earlier backup", with(member{name: db.name, text: before[:len(before)/2]})},
		{"leads out", with(db, member{name: "state/../escaped"})},
		{"leads out", with(db, member{name: filepath.Join(outside, "escaped")})},
		{"no backup holds", with(db, member{"state/chela.db-wal", filepath.Join(outside, "escaped"), fs.ModeSymlink})},
		{"cannot be restored", with(db, member{"state/a", outside, fs.ModeSymlink}, member{"state/a/escaped", "x", fs.ModeSymlink})},
	} {
		r.Must(os.WriteFile(archive, c.data, 0o600))
		_, err := Restore(t.Context(), archive, r.State, 0)
		check.ErrorContains(t, err, c.says)
		escaped, _ := os.ReadDir(outside)
		litter, _ := filepath.Glob(filepath.Join(r.State, ".chela-*"))
		if len(escaped)+len(litter) > 0 || read(r.State, store.FileName) != before {
			t.Fatalf("%s: the state changed, or there is %v %v", c.says, escaped, litter)
		}
	}
}
