package migrate

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"chela/internal/api"
	"chela/internal/app"
	"chela/internal/config/json5"
	"chela/internal/store"
	"chela/internal/testkit/check"
)

func TestSessionsComeFromFiles(t *testing.T) {
	r := newRig(t, `{channels: {signal: {apiKey: "secret-of-a-lost-channel"}}}`)
	const dir = "agents/main/sessions/"
	r.theirs(dir+"sessions.json", "\uFEFF"+`{
		"agent:main:main": {"sessionId": "new-id", "sessionFile": "C:\\old\\first.jsonl", "updatedAt": 1772359200000,
			"label": "Home", "providerOverride": "fake", "modelOverride": "a", "thinkingLevel": "high", "queueMode": "collect"},
		"agent:main:cron:j:run:x": {"sessionId": "job"}, "agent:main:cron:j": {"sessionId": "job", "updatedAt": 1000, "sendPolicy": "deny"}}`)
	wrapped := "[Bootstrap pending]\norders\n\nSender (untrusted metadata):\n```json\n{}\n```\n\n[Sun 2026-03-01 10:00 UTC] hello"
	r.theirs(dir+"first.jsonl", chain("new-id", user(wrapped), call, result,
		`"type":"compaction","summary":"greetings","firstKeptEntryId":"e4"`, user("it is secret-of-a-lost-channel"), call))
	r.theirs(dir+"job.jsonl", chain("job", user(wrapped), reply("done")))
	r.theirs(dir+"first.jsonl.reset.2026-02-01", chain("old-id", user("long ago")))
	for _, name := range []string{"first.checkpoint.1.jsonl", "first.trajectory.jsonl", "x.jsonl.deleted.2026", "first.jsonl.lock"} {
		r.theirs(dir+name, chain(name, user("not a session")))
	}

	report := r.move()
	check.EqualText(r, []int{report.Sessions.Added, report.Earlier.Added, report.Messages, report.Compactions}, "[2 1 9 1]", "counts")
	check.Matches(r, report.NotCarried, "sendPolicy of the session agent:main:cron:j")
	check.EqualText(r, r.keys(), "[agent:main:archive:old-id (archived) agent:main:main agent:main:cron:j]", "sessions")
	check.Matches(r, r.context(mainKey), "greetings|it is [secret hidden]", "interrupted", "!hello")
	check.Matches(r, r.context("agent:main:cron:j"), "Sender (untrusted", "UTC] hello|done", "!orders")
	r.using(func(a *app.App, _ *store.Store) {
		s, err := a.Sessions.Get(t.Context(), mainKey)
		check.Must(r, err)
		check.EqualText(r, []any{s.ID, s.Title, s.UpdatedAt.UnixMilli(), s.Settings}, "[new-id hello 1772359200000 {Home fake/a high collect}]", "the session")
	})
	r.continueSessions(mainKey, "agent:main:cron:j")
}

const agentSchema = `
	CREATE TABLE session_nodes (session_key, current_session_id, entry_json, updated_at, archived_at);
	CREATE TABLE session_windows (session_id, session_key, created_at, updated_at);
	CREATE TABLE transcript_events (session_id, seq, event_json, event_zstd, created_at);
	CREATE TABLE session_transcript_archives (session_id, generation, session_key, reason, encoding, archive_blob, created_at);
	CREATE TABLE session_transcript_cold_archives (session_id, archive_name, storage, archive_blob);`

func TestSessionsComeFromALiveDatabase(t *testing.T) {
	r := newRig(t, `{}`)
	exec := r.database(agentDatabase("main"), agentSchema)
	window := func(key, id string, entries ...string) {
		exec(`INSERT INTO session_windows VALUES (?, ?, 1, 1)`, id, key)
		for seq, line := range slices.Collect(strings.Lines(chain(id, entries...))) {
			if strings.Contains(line, "packed") {
				exec(`INSERT INTO transcript_events VALUES (?, ?, NULL, ?, 1)`, id, seq, r.packed(line))
			} else {
				exec(`INSERT INTO transcript_events VALUES (?, ?, ?, NULL, 1)`, id, seq, line)
			}
		}
	}
	exec(`INSERT INTO session_nodes VALUES (?, 'now', '{"sessionId":"now"}', 3000, NULL), ('agent:main:put-away', 'away', '{"sessionId":"away"}', 2000, 2000),
		('agent:main:idle', 'cold', '{"sessionId":"cold"}', 1000, NULL)`, mainKey)
	window(mainKey, "before", user("an earlier window"))
	window(mainKey, "now", user("forgotten"), `"type":"reset"`, user("packed"), reply("kept"), user("taken back"), `"type":"leaf","targetId":"e4"`,
		`"type":"message","message":{"role":"user","content":"hi","__openclaw":{"senderName":"Ada"}}`, user("beside it")+`,"appendMode":"side"`)
	window("agent:main:put-away", "away", user("archived"))
	exec(`INSERT INTO transcript_events VALUES ('away', 9, NULL, x'00ff', 1)`)
	exec(`INSERT INTO session_transcript_archives VALUES ('reset', 'g', ?1, 'reset', 'zstd', ?2, 1), ('deleted', 'g', ?1, 'deleted', 'zstd', ?2, 1)`,
		mainKey, r.packed(chain("reset", user("before a reset"))))
	cold := `{"kind":"header"}` + "\n"
	for line := range strings.Lines(chain("cold", user("thawed"))) {
		cold += `{"kind":"event","row":{"event_json":` + json5.Quote(line) + "}}\n"
	}
	exec(`INSERT INTO session_transcript_cold_archives VALUES ('cold', 'c.jsonl.zst', 'file', NULL)`)
	r.theirs("agents/main/sessions/cold/c.jsonl.zst", string(r.packed(cold)))

	report := r.move()
	check.EqualText(r, []int{report.Sessions.Added, report.Earlier.Added}, "[3 2]", "counts")
	check.Matches(r, report.Check, "put-away line 3: dropped")
	check.EqualText(r, r.keys(), "[agent:main:main agent:main:put-away (archived) agent:main:idle]", "sessions")
	check.EqualText(r, r.context(mainKey), `packed|kept|[From "Ada"] hi`, "the context")
	check.EqualText(r, r.context("agent:main:idle"), "thawed", "the cold session")
	r.using(func(_ *app.App, db *store.Store) {
		for id, title := range map[string]string{"before": "an earlier window", "reset": "before a reset", "deleted": ""} {
			s, _ := db.Transcript(t.Context(), id)
			check.EqualText(r, s.Title, title, id)
		}
	})

	exec(`INSERT INTO transcript_events VALUES ('now', 20, ?, NULL, 2)`, `{`+reply("later")+`,"id":"x","parentId":"e7"}`)
	check.EqualText(r, r.move().Sessions, Count{Found: 3, Updated: 1, Unchanged: 2}, "sessions")
	check.Matches(r, r.context(mainKey), "hi|later")
	r.continueSessions(mainKey, "agent:main:idle")
}

func TestASessionFollowsOpenClawUntilItGoesOnInChela(t *testing.T) {
	r := newRig(t, `{}`)
	r.session("one", user("a"), call) // in the middle of a turn
	r.move()
	r.session("one", user("a"), call, result, reply("b"))
	check.EqualText(r, r.move().Sessions.Updated, 1, "a finished turn")
	check.EqualText(r, r.context(mainKey), "a||read it|b", "the context")

	check.Must(r, os.Rename(filepath.Join(r.source, "agents/main/sessions/one.jsonl"), filepath.Join(r.source, "agents/main/sessions/one.jsonl.reset.1")))
	r.session("two", user("c"), reply("d"))
	check.EqualText(r, r.move().Earlier, Count{Found: 1, Unchanged: 1}, "after a reset")
	check.EqualText(r, r.context(mainKey), "c|d", "the context")

	r.continueSessions(mainKey)
	r.session("two", user("c"), reply("d"), user("in OpenClaw"))
	check.EqualText(r, r.move().Kept, "[the session agent:main:main]", "both went on")
	check.Matches(r, r.context(mainKey), "pong", "!in OpenClaw")

	r.session("three", user("afresh"))
	r.move()
	check.Matches(r, r.context(mainKey), "pong")
	check.EqualText(r, r.context("agent:main:openclaw:main"), "afresh", "the one beside it")

	r.using(func(a *app.App, _ *store.Store) {
		_, err := a.Sessions.Change(t.Context(), api.ChangeRequest{SessionKey: "agent:main:openclaw:main", Action: api.Delete})
		check.Must(r, err)
	})
	r.move()
	check.EqualText(r, r.keys(), "[agent:main:main]", "sessions after a delete")
}

func TestAnInterruptedMoveShowsNoHalfSessionAndGoesOn(t *testing.T) {
	r := newRig(t, `{}`)
	r.session("big", `"type":"custom","data":"`+strings.Repeat("x", partBytes)+`"`, user("a"), reply("b"))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	r.using(func(a *app.App, db *store.Store) {
		_, err := OpenClaw(ctx, Options{Env: r.env, Store: store.Options{AroundCommit: func() {
			if n, _ := db.TranscriptLength(t.Context(), "big"); n > 0 {
				cancel()
			}
		}}})
		check.EqualText(r, errors.Is(err, context.Canceled), true, "it was interrupted")
		_, err = a.Sessions.Get(t.Context(), mainKey)
		check.EqualText(r, err, store.ErrNotFound, "the session so far")

		_, err = OpenClaw(t.Context(), Options{Env: r.env})
		check.Must(r, err)
		session, err := a.Sessions.Get(t.Context(), mainKey)
		check.Must(r, err)
		check.EqualText(r, []any{session.ID, session.Entries, session.Title}, "[big 3 a]", "the session")
	})
}

func TestDamagedFilesStopNothingElse(t *testing.T) {
	r := newRig(t, `{tools: {deny: ["exec"]`)
	r.session("good", user("fine"))
	r.theirs("agents/main/sessions/sessions.json", `{"agent:main:main": {"sessi`)
	r.theirs("agents/main/sessions/bad.jsonl", "\x00\x01 nonsense")
	r.theirs(agentDatabase("other"), "not a database, though long enough to be taken for one")
	r.theirs("agents/main/agent/auth-profiles.json", `{"profiles": sk-half-written`)
	r.theirs("credentials/telegram-allowFrom.json", `[[`)
	r.theirs("cron/jobs.json", jobsFile(daily))
	r.theirs("workspace/MEMORY.md", "notes")

	report := r.try()
	check.Matches(r, report.Failed, "the config", "sessions.json", "bad.jsonl", "openclaw-agent.sqlite", "auth-profiles.json", "telegram-allowFrom.json", "!half-written")
	check.EqualText(r, r.read("workspace/MEMORY.md"), "notes", "the workspace")
	check.EqualText(r, r.keys(), "[agent:main:archive:good (archived)]", "sessions")
	check.EqualText(r, r.jobs(), "[daily off]", "a job with no config to limit it")

	r.theirs("openclaw.json", `{tools: {deny: ["exec"]}}`)
	r.session("good", user("fine"))
	r.try()
	check.EqualText(r, r.keys(), "[agent:main:main]", "sessions once mended")
	check.EqualText(r, r.jobs(), "[daily on]", "the job once mended")

	r.theirs("openclaw.json", "")
	r.theirs("cron/jobs.json", "")
	check.Matches(r, r.try().Failed, "the config it is empty", "jobs.json it is empty")
	check.EqualText(r, []any{r.jobs(), r.config().Tools.Deny}, "[[daily on] [exec]]", "what empty files leave alone")
}

func TestADumpInPlaceOfADatabaseIsNotTakenForNoSessions(t *testing.T) {
	r := newRig(t, `{}`)
	r.theirs("agents/main/agent/openclaw-agent.sql", "CREATE TABLE session_nodes (session_key TEXT);")
	check.Matches(r, r.try().Failed, "only a dump", "openclaw-agent.sqlite < ")
}

// TestARealFolder moves the state folder that CHELA_TEST_OPENCLAW_DIR names, and goes on with each
// session against a fake model. CHELA_TEST_OPENCLAW_COUNTS may give what it must find.
func TestARealFolder(t *testing.T) {
	dir := os.Getenv("CHELA_TEST_OPENCLAW_DIR")
	if dir == "" {
		t.Skip("set CHELA_TEST_OPENCLAW_DIR to a state folder of OpenClaw's")
	}
	r := newRig(t, "")
	r.source = dir
	first := r.move()
	t.Log(first)
	if want := os.Getenv("CHELA_TEST_OPENCLAW_COUNTS"); want != "" {
		check.EqualText(r, fmt.Sprint(first.Sessions.Added, first.Messages, first.Compactions, first.Jobs.Added, first.Senders.Added, first.Approvals.Added), want, "sessions, messages, compactions, jobs, senders and approvals")
	}
	check.EqualText(r, r.move().Sessions, Count{Found: first.Sessions.Found, Unchanged: first.Sessions.Found}, "sessions the second time")
	for _, key := range r.keys() {
		if !strings.HasSuffix(key, " (archived)") {
			t.Log(key, "goes on from", strings.Count(r.context(key), "|")+1, "messages")
			r.continueSessions(key)
		}
	}
}

func BenchmarkALongTranscript(b *testing.B) {
	turn := []string{user(strings.Repeat("ask ", 250)), reply(strings.Repeat("say ", 250))}
	r := newRig(b, `{}`)
	var file strings.Builder
	for i := range 10_000 {
		fmt.Fprintf(&file, `{%s,"id":"e%d","parentId":"e%d"}`+"\n", turn[i%2], i+1, i)
	}
	r.theirs("agents/main/sessions/long.jsonl", file.String())
	b.SetBytes(int64(file.Len()))
	b.ReportAllocs()
	for b.Loop() {
		check.Must(r, os.RemoveAll(r.state))
		report, err := OpenClaw(b.Context(), Options{Env: r.env})
		check.Must(r, err)
		check.EqualText(r, report.Messages, 10_000, "messages")
	}
}
