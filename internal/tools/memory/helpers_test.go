package memory

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"chela/internal/base/secret"
	"chela/internal/config"
	"chela/internal/core/llm"
	"chela/internal/core/tool"
	"chela/internal/core/transcript"
	"chela/internal/store"
	"chela/internal/testkit/check"
)

// rig is a state folder, a workspace and the owner asking in the main session.
type rig struct {
	testing.TB
	*Service
	db    *store.Store
	state string
	scope Scope
}

func newRig(tb testing.TB, settings string) *rig {
	tb.Helper()
	r := &rig{TB: tb, state: tb.TempDir()}
	db, err := store.Open(tb.Context(), r.state, store.Options{})
	check.Must(r, err)
	tb.Cleanup(func() { check.Must(r, db.Close()) })
	r.db, r.Service = db, New(r.state, db, &secret.Set{})
	r.patience = 0 // so that a slow machine finds the same
	tb.Cleanup(func() { check.Must(r, r.Close()) })
	r.scope = Scope{Workspace: tb.TempDir(), SessionKey: "agent:main:main", Private: true}
	r.configure(settings)
	return r
}

func (r *rig) configure(settings string) {
	r.Helper()
	check.WriteFile(r, filepath.Join(r.state, "chela.json"), "{"+settings+"}")
	cfg, err := config.Load(config.Env{"HOME": r.state, "CHELA_STATE_DIR": r.state}, config.Registry{})
	check.Must(r, err)
	r.scope.Config = cfg
	r.scope.Agent, err = cfg.Agent("")
	check.Must(r, err)
	r.secrets.Add(cfg.Secrets...)
}

func (r *rig) path(name string) string { return filepath.Join(r.scope.Workspace, name) }

func (r *rig) put(name, text string) {
	r.Helper()
	check.WriteFile(r, r.path(name), text)
}

func (r *rig) read(name string) string {
	r.Helper()
	return check.ReadFile(r, r.path(name))
}

// talk gives a session a new transcript in which the user and the assistant take turns.
func (r *rig) talk(key string, said ...string) (path string) {
	r.Helper()
	var entries []transcript.Entry
	for i, text := range said {
		m := llm.UserText(text)
		if i%2 == 1 {
			m.Role = llm.Assistant
		}
		entries = append(entries, transcript.Of(m))
	}
	_, err := r.db.Import(r.Context(), key, "", entries, true)
	check.Must(r, err)
	session, err := r.db.Session(r.Context(), key)
	check.Must(r, err)
	return conversationPath(key, session.ID)
}

func (r *rig) search(query string) Results {
	r.Helper()
	found, err := r.Search(r.Context(), r.scope, Query{Text: query})
	check.Must(r, err)
	return found
}

// finds checks the paths that a query returns, in order.
func (r *rig) finds(query string, want ...string) Results {
	r.Helper()
	found := r.search(query)
	var got []string
	for _, h := range found.Hits {
		got = append(got, h.Path)
	}
	if !slices.Equal(got, want) {
		r.Errorf("%q found %q, want %q (problems: %q)", query, got, want, found.Problems)
	}
	return found
}

// call uses a tool and checks that its result, or "error: " and its error, has each of want.
func (r *rig) call(name, args string, want ...string) string {
	r.Helper()
	tools := r.Tools(r.scope)
	chosen := tools[slices.IndexFunc(tools, func(t tool.Tool) bool { return t.Name == name })]
	result, err := chosen.Run(r.Context(), tool.Call{Arguments: json.RawMessage(args)})
	text := llm.JoinText(result.Content)
	if err != nil {
		text = "error: " + err.Error()
	}
	check.Contains(r, text, want...)
	return text
}

// indexHolds looks at every byte that the index has on disk.
func (r *rig) indexHolds(text string) bool {
	r.Helper()
	files, err := os.ReadDir(r.dir)
	check.Must(r, err)
	return slices.ContainsFunc(files, func(file os.DirEntry) bool {
		data := check.ReadFile(r, filepath.Join(r.dir, file.Name()))
		return strings.Contains(data, text)
	})
}
