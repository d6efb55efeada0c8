package migrate

import (
	"database/sql"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"chela/internal/app"
	"chela/internal/base/fspath"
	"chela/internal/config"
	"chela/internal/config/json5"
	"chela/internal/core/llm"
	"chela/internal/core/transcript"
	"chela/internal/core/work"
	"chela/internal/store"
	"chela/internal/testkit/apptest"
	"chela/internal/testkit/check"
	"chela/internal/testkit/fakemodel"
)

const mainKey = "agent:main:main"

// rig is a home folder with an OpenClaw in it, and room for a chela.
type rig struct {
	testing.TB
	home, source, state string
	env                 config.Env
}

func newRig(t testing.TB, settings string) *rig {
	home := fspath.Resolved(t.TempDir())
	r := &rig{t, home, filepath.Join(home, ".openclaw"), filepath.Join(home, ".chela"), config.Env{"HOME": home}}
	r.theirs("openclaw.json", settings)
	return r
}

func (r *rig) theirs(name, content string) {
	check.WriteFile(r, filepath.Join(r.source, name), content)
}
func (r *rig) ours(name, content string) { check.WriteFile(r, filepath.Join(r.state, name), content) }

func (r *rig) config() *config.Config {
	return apptest.LoadConfig(r, r.env)
}

func (r *rig) read(name string) string {
	return check.ReadIfAny(filepath.Join(r.state, name))
}

// try migrates, after a dry run that must write nothing and give the same counts. Neither may touch the source.
func (r *rig) try() *Report {
	r.Helper()
	source, state := survey(r.source), survey(r.state)
	dry, err := OpenClaw(r.Context(), Options{Env: r.env, Dir: r.source, DryRun: true})
	check.Must(r, err)
	check.EqualText(r, survey(r.state), state, "chela's folder after a dry run")
	report, err := OpenClaw(r.Context(), Options{Env: r.env, Dir: r.source})
	check.Must(r, err)
	check.EqualText(r, survey(r.source), source, "the source")
	check.EqualText(r, counts(dry), counts(report), "the dry run's counts")
	return report
}

func (r *rig) move() *Report {
	r.Helper()
	report := r.try()
	check.EqualText(r, report.Failed, "[]", "failures")
	return report
}

func counts(r *Report) string {
	return fmt.Sprint(r.Settings, r.Variables, r.Profiles, r.Files, r.Skills, r.Sessions, r.Earlier, r.Messages, r.Compactions, r.Jobs, r.Senders, r.Approvals)
}

// survey describes everything in a folder, with its time and content.
func survey(dir string) (all string) {
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil {
			info, _ := entry.Info()
			if all += fmt.Sprintln(path, info.Mode(), info.Size(), info.ModTime()); entry.Type().IsRegular() && !strings.HasSuffix(path, ".lock") {
				data, _ := os.ReadFile(path)
				all += digest(data)
			}
		}
		return nil
	})
	return all
}

// using opens chela for a moment.
func (r *rig) using(do func(*app.App, *store.Store)) {
	r.Helper()
	a, db, err := app.Open(r.Context(), r.config(), app.Options{})
	check.Must(r, err)
	defer a.Close()
	do(a, db)
}

// context is what a session's next request starts with.
func (r *rig) context(key string) (said string) {
	r.Helper()
	r.using(func(a *app.App, db *store.Store) {
		session, err := a.Sessions.Get(r.Context(), key)
		check.Must(r, err)
		entries, err := db.LiveEntries(r.Context(), session)
		check.Must(r, err)
		var parts []string
		for _, m := range transcript.Messages(entries) {
			parts = append(parts, m.Text())
		}
		said = strings.Join(parts, "|")
	})
	return said
}

func (r *rig) keys() (keys []string) {
	r.using(func(_ *app.App, db *store.Store) {
		sessions, _, err := db.Sessions(r.Context(), store.SessionFilter{Archived: true})
		check.Must(r, err)
		for _, s := range sessions {
			keys = append(keys, s.Key+strings.Repeat(" (archived)", map[bool]int{true: 1}[s.Archived()]))
		}
	})
	return keys
}

// continueSessions runs a turn in each session, against a strict model of each main kind, with nothing else configured.
func (r *rig) continueSessions(keys ...string) {
	r.Helper()
	model := fakemodel.New(r.TB)
	path := filepath.Join(r.home, "turns.json")
	check.WriteFile(r, path, fmt.Sprintf(`{models: {mode: "replace", providers: {
			fake: {baseUrl: "%[1]s/v1", apiKey: "key-0123456789", models: [{id: "a", contextWindow: 1000000}]},
			claude: {baseUrl: %[1]q, apiKey: "key-0123456789", api: "anthropic-messages", models: [{id: "a", contextWindow: 1000000}]}}},
		agents: {defaults: {model: "fake/a"}, list: [{id: %[2]q}]}}`, model.URL, work.AgentOf(keys[0])))
	cfg := apptest.LoadConfig(r, config.Env{"HOME": r.home, "CHELA_CONFIG_PATH": path})
	a, _, err := app.Open(r.Context(), cfg, app.Options{})
	check.Must(r, err)
	defer a.Close()
	for _, key := range keys {
		for _, ref := range []string{"fake/a", "claude/a"} {
			in := work.Input{SessionKey: key, Message: llm.UserText("go on"), From: work.Sender{Channel: "cli", Owner: true}}
			in.Options.Model = ref
			receipt, err := a.Turns.Send(r.Context(), in)
			check.Must(r, err)
			outcome, err := a.Turns.Wait(r.Context(), receipt.ID)
			check.Must(r, err)
			check.EqualText(r, outcome.Reply+outcome.Error, "pong", "the reply in "+key)
		}
	}
	check.EqualText(r, model.Violations(), "[]", "violations")
}

// chain makes a transcript of entries, each of which is some JSON members and follows the one before.
func chain(id string, entries ...string) string {
	out := fmt.Sprintf(`{"type":"session","version":3,"id":%q}`+"\n", id)
	for i, e := range entries {
		out += fmt.Sprintf(`{%s,"id":"e%d","parentId":"e%d","timestamp":"2026-03-01T10:00:00Z"}`+"\n", e, i+1, i)
	}
	return out
}

func user(text string) string {
	return `"type":"message","message":{"role":"user","content":` + json5.Quote(text) + `}`
}

func reply(text string) string {
	return `"type":"message","message":{"role":"assistant","stopReason":"stop","content":[{"type":"text","text":` + json5.Quote(text) + `}]}`
}

const (
	call   = `"type":"message","message":{"role":"assistant","stopReason":"toolUse","content":[{"type":"toolCall","id":"c1","name":"read","arguments":{}}]}`
	result = `"type":"message","message":{"role":"toolResult","toolCallId":"c1","toolName":"read","content":[{"type":"text","text":"read it"}]}`
)

// session writes the main session of 2026.4.23.
func (r *rig) session(id string, entries ...string) {
	r.theirs("agents/main/sessions/sessions.json", fmt.Sprintf(`{%q: {"sessionId": %q, "updatedAt": 1772359200000}}`, mainKey, id))
	r.theirs("agents/main/sessions/"+id+".jsonl", chain(id, entries...))
}

// database opens one of the source's and leaves it open, with all that is written to it still in its log.
func (r *rig) database(name, schema string) func(statement string, args ...any) {
	path := filepath.Join(r.source, name)
	check.Must(r, os.MkdirAll(filepath.Dir(path), 0o700))
	db, err := sql.Open("sqlite", path)
	check.Must(r, err)
	db.SetMaxOpenConns(1)
	r.Cleanup(func() { _ = db.Close() })
	exec := func(statement string, args ...any) {
		r.Helper()
		_, err := db.Exec(statement, args...)
		check.Must(r, err)
	}
	exec(`PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF; PRAGMA wal_autocheckpoint = 0;` + schema)
	return exec
}

func (r *rig) packed(text string) []byte {
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(1<<16))
	check.Must(r, err)
	defer encoder.Close()
	return encoder.EncodeAll([]byte(text), nil)
}
