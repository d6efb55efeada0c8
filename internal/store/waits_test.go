package store

import (
	"database/sql"
	"encoding/json"
	"path/filepath"
	"testing"
	"time"

	"chela/internal/core/approval"
	"chela/internal/core/llm"
	"chela/internal/core/tool"
	"chela/internal/testkit/check"
)

// openFormat7 opens a database of format 7 in which a run has one call, with the columns as that format's chela wrote them.
func openFormat7(t *testing.T, runState, callState string, question, answer any) testStore {
	dir := t.TempDir()
	db, err := sql.Open("sqlite", filepath.Join(dir, FileName))
	b := testStore{t: t}
	b.ok(err)
	_, err = db.ExecContext(t.Context(), Migrations()[0].Script+"\nPRAGMA user_version = 7")
	b.ok(err)
	_, err = db.ExecContext(t.Context(), `INSERT INTO runs (n, id, session_key, state, started_at, input) VALUES (1, 'run', ?, ?, 0, '{}')`, mainKey, runState)
	b.ok(err)
	_, err = db.ExecContext(t.Context(), `INSERT INTO calls VALUES (1, 2, 0, 'c0', 'tool', ?, ?, ?)`, callState, question, answer)
	b.ok(err)
	b.ok(db.Close())
	return newTestStore(t, dir, Options{})
}

func (b testStore) storedAnswer() *tool.Answer {
	calls, err := writeResult(b.t.Context(), b.Store, func(tx *tx) ([]Call, error) { return tx.openCalls(1), nil })
	b.ok(err)
	return calls[0].Answer
}

func TestWaitsOfFormat7AreLoadedAndResolved(t *testing.T) {
	deadline := time.Date(2026, 5, 1, 10, 30, 0, 5, time.UTC)
	request := approval.Request{Kind: "exec", Command: "a && b", ID: "r2txocbd", AllowedDecisions: []approval.Decision{approval.Deny}, ExpiresAt: deadline}
	for question, want := range map[string]tool.Wait{
		`{"approval":{"kind":"exec","command":"a \u0026\u0026 b","id":"r2txocbd","allowedDecisions":["deny"],"expiresAt":"2026-05-01T10:30:00.000000005Z"},"covers":["ab"]}`: {
			Kind: tool.ForApproval, Deadline: deadline, Approval: &request, Covers: []string{"ab"}},
		`{"waitsFor":"child","until":"2026-05-01T10:30:00.000000005Z"}`: {
			Kind: tool.ForInput, Deadline: deadline, InputID: "child"},
		`{"waitsFor":"run","until":"2026-05-01T10:30:00.000000005Z","client":{"client_read":"read"},"tool":"read"}`: {
			Kind: tool.ForClient, Deadline: deadline, ClientTools: map[string]string{"client_read": "read"}, ClientTool: "read"},
	} {
		t.Run(string(want.Kind), func(t *testing.T) {
			b := openFormat7(t, "parked", "waiting", question, nil)
			waits, err := b.Waits(t.Context())
			b.ok(err)
			check.Equal(b.t, waits[0].Wait, want, "wait")

			answers := map[string]tool.Answer{"c0": {Why: "first"}}
			b.ok(b.Resolve(t.Context(), waits[0], answers, nil))
			check.Equal(b.t, b.Resolve(t.Context(), waits[0], map[string]tool.Answer{"c0": {Why: "second"}}, nil), ErrNotFound, "a second answer")
			check.Equal(b.t, *b.storedAnswer(), answers["c0"], "answer")
		})
	}
}

func TestAnswersOfFormat7AreLoaded(t *testing.T) {
	at, content := time.Date(2026, 5, 1, 10, 0, 0, 0, time.UTC), []llm.Block{llm.Text("sunny")}
	result, _ := json.Marshal(content)
	for answer, want := range map[string]tool.Answer{
		`{"approvalDecision":"allow-once","covers":["ab"],"at":"2026-05-01T10:00:00Z"}`: {Decision: approval.AllowOnce, Covers: []string{"ab"}, At: at},

		`{}`:           {},
		`[]`:           {Content: []llm.Block{}},
		string(result): {Content: content},
	} {
		b := openFormat7(t, "ready", "requested", nil, answer)
		check.Equal(b.t, *b.storedAnswer(), want, answer)
	}
}
