package store

import (
	"database/sql"
	"path/filepath"
	"strings"
	"testing"

	"chela/internal/core/approval"
	"chela/internal/core/llm"
	"chela/internal/core/transcript"
	"chela/internal/testkit/check"
)

func TestSessionsOfFormat8ThatHoldUntrustedTextAreMarked(t *testing.T) {
	dir := t.TempDir()
	db, err := sql.Open("sqlite", filepath.Join(dir, FileName))
	check.Must(t, err)
	exec := func(query string, args ...any) {
		t.Helper()
		_, err := db.ExecContext(t.Context(), query, args...)
		check.Must(t, err)
	}
	exec(Migrations()[0].Script + Migrations()[1].Script + "\nPRAGMA user_version = 8")
	const plain = `{"message":{"role":"user","content":[{"text":"hello"}]}}`
	sessions := []struct{ name, entry string }{
		{"clean", plain},
		{"clean-damaged", `{"message":`},
		{"clean:direct:1", `{"audience":"owner","message":{"role":"user"}}`},
		{"page", `{"message":{"role":"toolResult","content":[{"text":"<<<UNTRUSTED 1f from \"the web\">>>"}]}}`},
		{"server", `{"message":{"role":"toolResult","toolName":"mail__read"}}`},
		{"forward", `{"message":{"role":"user","content":[{"text":"[Forwarded from \"Bo\"]"}]}}`},
		{"telegram:group:1", `{"audience":"guests","message":{"role":"user"}}`},
		{"telegram:group:2", `{"audience":"mixed","message":{"preamble":"[Said in this chat:\n\"Bo\" (guest, id 2): hi]"}}`},
		{"telegram:group:imported", plain},
		{"subagent:of-page", plain},
		{"parent", plain},
		{"subagent:reader", `{"message":{"content":[{"text":"<<<EXTERNAL_UNTRUSTED_CONTENT>>>"}]}}`},
	}
	for i, s := range sessions {
		exec(`INSERT INTO transcripts (n, id, session_key, created_at, last_seq) VALUES (?1, ?1, ?2, ?1, 1)`, i+1, "agent:main:"+s.name)
		exec(`INSERT INTO sessions (key, transcript, updated_at) VALUES (?, ?, 0)`, "agent:main:"+s.name, i+1)
		exec(`INSERT INTO entries VALUES (?, 1, ?)`, i+1, s.entry)
	}
	exec(`INSERT INTO subagents VALUES ('a', 'agent:main:subagent:of-page', 'agent:main:page', '', '', 1, 'reported', NULL),
		('b', 'agent:main:subagent:reader', 'agent:main:parent', '', '', 1, 'reported', NULL)`)
	exec(`INSERT INTO jobs VALUES ('marked', NULL, 0, 0, '{"sessionKey":"agent:main:page","creator":{}}'),
		('clean', NULL, 0, 0, '{"sessionKey":"agent:main:clean","creator":{}}')`)
	check.Must(t, db.Close())

	b := newTestStore(t, dir, Options{})
	for _, s := range sessions {
		session, err := b.Session(t.Context(), "agent:main:"+s.name)
		b.ok(err)
		check.Equal(t, session.Untrusted == "", strings.HasPrefix(s.name, "clean"), s.name)
	}
	for _, id := range []string{"marked", "clean"} {
		var job struct{ Creator struct{ Untrusted string } }
		b.ok(b.Job(t.Context(), id, &job))
		check.Equal(t, job.Creator.Untrusted == "", id == "clean", id)
	}
}

func TestAnImportKeepsItsMarkAndADeletionTakesTheGrantsAlong(t *testing.T) {
	b, ctx := newTestStore(t, t.TempDir(), Options{}), t.Context()
	changed, err := b.Import(ctx, mainKey, "", []transcript.Entry{transcript.Of(llm.UserText("<<<EXTERNAL_UNTRUSTED_CONTENT>>>"))}, false)
	b.ok(err)
	check.Equal(t, changed.Session.Untrusted, "text from outside")

	b.ok(b.AddGrant(ctx, Grant{Grant: approval.Grant{Kind: approval.Host, Target: "a.test"}, SessionKey: mainKey}))
	b.ok(b.AddGivenAddresses(ctx, mainKey, []string{"https://a.test/"}))
	_, err = b.Delete(ctx, mainKey)
	b.ok(err)
	left, err := value[int](b.reader(ctx), `SELECT (SELECT count(*) FROM grants) + (SELECT count(*) FROM given_addresses)`)
	b.ok(err)
	check.Equal(t, left, 0)
}
