package salvage

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"chela/internal/core/llm"
	"chela/internal/core/transcript"
	"chela/internal/core/work"
	"chela/internal/store"
	"chela/internal/store/salvage/pages"
	"chela/internal/testkit/check"
)

const (
	crashedSessions, crashedTurns = 3, 20
	crashedEntries                = crashedSessions * (2*crashedTurns + 1)
	crashedPage                   = 4096
)

// crashedDB is a database and its log, as a killed process leaves them.
type crashedDB struct {
	*testing.T
	db, log []byte
}

func crashedKey(n int) string { return fmt.Sprintf("agent:main:s%d", n%crashedSessions) }

// start has a message accepted and claimed.
func (w crashedDB) start(s *store.Store, key, id string) *store.Run {
	w.Helper()
	_, err := s.Accept(w.Context(), work.Input{ID: id, SessionKey: key, Message: llm.UserText("ask " + id)}, store.QueueLimits{MaxWaiting: 10})
	check.Must(w, err)
	run, _, err := s.Claim(w.Context(), key, store.ClaimOptions{UpTo: func() int64 { return math.MaxInt64 }, Expired: func(store.Session, work.Input) bool { return false }})
	check.Must(w, err)
	return run
}

func (w crashedDB) finish(run *store.Run, text string) {
	w.Helper()
	run.AddModelCall(work.ModelCall{Provider: "p", Model: "m", At: time.Now(), Usage: llm.Usage{Input: 5}})
	_, err := run.Finish(w.Context(), &llm.Message{Role: llm.Assistant, Content: []llm.Block{llm.Text(text)}}, work.Outcome{Status: work.OK})
	check.Must(w, err)
}

// newCrashedDB has its last turns only in the log. Some replies need overflow pages, and each session is compacted once.
func newCrashedDB(t *testing.T) crashedDB {
	w := crashedDB{T: t}
	s, err := store.Open(t.Context(), t.TempDir(), store.Options{})
	check.Must(w, err)
	defer func() { _ = s.Close() }()
	w.finish(w.start(s, "agent:main:deleted", "deleted"), "forgotten")
	_, err = s.Delete(t.Context(), "agent:main:deleted")
	check.Must(w, err)
	for n := range crashedSessions * crashedTurns {
		run := w.start(s, crashedKey(n), fmt.Sprint("m", n))
		if n/crashedSessions == 10 {
			e := transcript.New()
			e.Compaction = &transcript.Compaction{Summary: "so far", FirstKept: 21}
			_, err := run.Append(t.Context(), e)
			check.Must(w, err)
		}
		w.finish(run, fmt.Sprintf("reply m%d %s end", n, strings.Repeat("é", n%7*900)))
		if n == crashedSessions*crashedTurns-3 {
			check.Must(w, s.Close()) // which folds the log into the file
			s, err = store.Open(t.Context(), filepath.Dir(s.Path()), store.Options{})
			check.Must(w, err)
		}
	}
	w.db, err = os.ReadFile(s.Path())
	check.Must(w, err)
	w.log, err = os.ReadFile(s.Path() + "-wal")
	check.Must(w, err)
	return w
}

// salvage salvages the given files, and checks what must hold whatever was lost.
func (w crashedDB) salvage(db, log []byte) (Report, *store.Store) {
	w.Helper()
	dir, rebuilt := w.TempDir(), w.TempDir()
	check.Must(w, os.WriteFile(filepath.Join(dir, store.FileName), db, 0o600))
	check.Must(w, os.WriteFile(filepath.Join(dir, store.FileName+"-wal"), log, 0o600))
	report, err := Run(w.Context(), dir, rebuilt)
	check.Must(w, err)
	for name, want := range map[string][]byte{store.FileName: db, store.FileName + "-wal": log} {
		if kept, err := os.ReadFile(filepath.Join(dir, name)); err != nil || !bytes.Equal(kept, want) {
			w.Errorf("the original %s was not kept as it was (%v)", name, err)
		}
	}
	if !report.Healthy {
		dir = rebuilt
	}
	s, err := store.Open(w.Context(), dir, store.Options{})
	check.Must(w, err)
	w.Cleanup(func() { _ = s.Close() })
	_, err = s.Check(w.Context())
	check.Must(w, err)
	if keys, err := s.UnfinishedSessions(w.Context()); !report.Healthy && (len(keys) > 0 || err != nil) {
		w.Errorf("work is left to run in %v (%v)", keys, err)
	}
	for n := range crashedSessions {
		w.finish(w.start(s, crashedKey(n), fmt.Sprint("after", n)), "still works")
	}
	return report, s
}

func zeroed(data []byte, from, to int) []byte {
	data = bytes.Clone(data)
	clear(data[from:to])
	return data
}

func TestSalvageLosesNothingThatCanBeRead(t *testing.T) {
	w := newCrashedDB(t)
	root := func(name string) int { return int(readSchema(rawPages(w.db, nil))[name].root-1) * crashedPage }
	whole := len(w.db)
	for name, c := range map[string]struct {
		db, log []byte
		entries int
	}{
		"nothing":               {w.db, w.log, crashedEntries},
		"the header":            {zeroed(w.db, 0, 100), nil, crashedEntries - 4},
		"the first page":        {zeroed(w.db, 0, crashedPage), nil, crashedEntries - 4},
		"the root of entries":   {zeroed(w.db, root("entries"), root("entries")+crashedPage), nil, crashedEntries - 4},
		"the sessions":          {zeroed(w.db, root("sessions"), root("sessions")+crashedPage), nil, crashedEntries - 4},
		"the transcripts":       {zeroed(w.db, root("transcripts"), root("transcripts")+crashedPage), nil, crashedEntries - 4},
		"a table, with the log": {zeroed(w.db, root("cooldowns"), root("cooldowns")+crashedPage), w.log, crashedEntries},
		"a frame of the log":    {w.db, zeroed(w.log, 56, 56+crashedPage), crashedEntries},
		"all but the log":       {zeroed(w.db, 0, whole), w.log, -1},
		"the file, not the log": {nil, w.log, -1},
	} {
		t.Run(name, func(t *testing.T) {
			w := crashedDB{t, w.db, w.log}
			report, s := w.salvage(c.db, c.log)
			if report.Healthy != (name == "nothing") || report.Sessions != crashedSessions || report.Entries == 0 {
				t.Fatalf("report: %+v", report)
			}
			if c.entries < 0 {
				return
			}
			session, err := s.Session(t.Context(), crashedKey(0))
			check.Must(w, err)
			live, err := s.LiveEntries(t.Context(), session)
			check.Must(w, err)
			if report.Entries != c.entries || len(report.Gaps) > 0 || live[0].Seq != 21 || session.Compactions != 1 {
				t.Errorf("report: %+v\nsession: %+v", report, session)
			}
		})
	}
}

func rawPages(db, log []byte) *pages.File {
	section := func(data []byte) *io.SectionReader {
		return io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))
	}
	return pages.Open(section(db), section(log))
}

func TestSalvageMarksGapsAndKeepsCompactionInPlace(t *testing.T) {
	w := newCrashedDB(t)
	db := bytes.Clone(w.db)
	for _, text := range []string{`"ask m3"`, `"reply m3 `, `"ask m6"`} { // SQLite sees nothing wrong with this
		db = bytes.ReplaceAll(db, []byte(text), make([]byte, len(text)))
	}
	report, s := w.salvage(db, nil)
	if len(report.Gaps) != 1 || report.Gaps[0].Lost != 3 || report.BadRows != 3 {
		t.Fatalf("report: %+v", report)
	}
	session, err := s.Session(t.Context(), crashedKey(0))
	check.Must(w, err)
	entries, err := s.Entries(t.Context(), session, 1, math.MaxInt64)
	check.Must(w, err)
	live, err := s.LiveEntries(t.Context(), session)
	check.Must(w, err)
	if !strings.Contains(entries[2].Message.Text(), "part of the conversation was lost here") || live[0].Message.Text() != "ask m30" {
		t.Errorf("the gap reads %q, and the live part begins with %q", entries[2].Message.Text(), live[0].Message.Text())
	}
}

func TestSalvageSurvivesAnyDamage(t *testing.T) {
	w := newCrashedDB(t)
	for seed := range uint64(24) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			w, random := crashedDB{t, w.db, w.log}, rand.New(rand.NewPCG(seed, 1))
			db, log, atLeast := bytes.Clone(w.db), bytes.Clone(w.log), crashedEntries/2
			page := func() []byte { return db[random.IntN(len(db)/crashedPage)*crashedPage:][:crashedPage] }
			switch seed % 4 {
			case 0:
				db, log, atLeast = db[:len(db)*2/3+random.IntN(crashedPage)], nil, crashedEntries/3
			case 1:
				for range 5 {
					clear(page())
				}
			case 2:
				for range 5 {
					copy(page(), page())
				}
			case 3:
				for range 30 {
					page()[random.IntN(crashedPage)>>random.IntN(8)] = byte(random.Uint32())
				}
				log[len(log)/2]++
			}
			report, s := w.salvage(db, log)
			if report.Entries < atLeast {
				t.Errorf("only %d of %d entries were saved: %+v", report.Entries, crashedEntries, report)
			}
			for n := range crashedSessions * crashedTurns {
				if outcome, err := s.Outcome(t.Context(), fmt.Sprint("m", n)); outcome == nil && !errors.Is(err, store.ErrNotFound) && !report.Healthy {
					t.Errorf("a repeat of m%d would wait for ever (%v)", n, err)
				}
			}
		})
	}
}

func TestRebuildFollowsLaterMigrations(t *testing.T) {
	w, dir := crashedDB{T: t}, t.TempDir()
	migrations := []store.Migration{
		{Format: 7, Script: `CREATE TABLE a (n INTEGER PRIMARY KEY, x TEXT NOT NULL) STRICT; INSERT INTO a VALUES (7, 'old');`},
		{Format: 8, Script: `ALTER TABLE a ADD y REAL NOT NULL DEFAULT 1.5; CREATE TABLE b (v BLOB, k TEXT PRIMARY KEY) WITHOUT ROWID;`},
		{Format: 9, Script: `ALTER TABLE b RENAME TO c;`},
	}
	old := connect(filepath.Join(dir, "old"))
	_, err := old.Exec(migrations[0].Script + migrations[1].Script + `INSERT INTO a VALUES (-8, 'new', 2); INSERT INTO b VALUES (x'41', 'k')`)
	check.Must(w, err, old.Close())
	data, err := os.ReadFile(filepath.Join(dir, "old"))
	check.Must(w, err)

	check.Must(w, rebuild(func() *pages.File { return rawPages(zeroed(data, 0, 100), nil) }, filepath.Join(dir, "new"), migrations, &Report{}))
	rebuilt := connect(filepath.Join(dir, "new"))
	defer rebuilt.Close()
	var got string
	check.Must(w, rebuilt.QueryRow(`SELECT concat_ws(' ', user_version, (SELECT group_concat(n || x || y) FROM a), (SELECT k || v FROM b))
		FROM pragma_user_version`).Scan(&got))
	check.Equal(t, got, "8 -8new2.0,7old1.5 kA")
}

func TestSalvageLeavesANewerFormatAlone(t *testing.T) {
	w, dir := newCrashedDB(t), t.TempDir()
	w.db[62] = 9
	check.Must(w, os.WriteFile(filepath.Join(dir, store.FileName), w.db, 0o600))
	_, err := Run(t.Context(), dir, t.TempDir())
	check.ErrorIs(t, err, store.ErrNewer)
}
