package app_test

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"chela/internal/api"
	"chela/internal/core/llm"
	"chela/internal/core/transcript"
	"chela/internal/store"
	"chela/internal/testkit/apptest"
	"chela/internal/testkit/check"
)

func TestAnImportLeavesNoSecretInAnyPartOfAMessage(t *testing.T) {
	r := apptest.New(t, apptest.Setup{})
	said := llm.UserText("my key is " + apptest.Key)
	said.Preamble = "[From " + apptest.Key + "]"
	session, err := r.App.Sessions.Import(t.Context(), api.ImportRequest{SessionKey: "brought", Entries: []transcript.Entry{transcript.Of(said)}})
	r.Must(err)
	entries, err := r.App.Sessions.Entries(t.Context(), api.EntriesRequest{SessionID: session.ID, From: 1, To: 2})
	r.Must(err)
	if stored, _ := json.Marshal(entries); !strings.Contains(string(stored), "[From ") || strings.Contains(string(stored), apptest.Key) {
		t.Errorf("stored: %s", stored)
	}
}

func TestAKeyInAToolCallIsNeitherStoredNorUsed(t *testing.T) {
	overBothAPIs(t, func(r *apptest.Rig) {
		escaped := `\u0073` + apptest.Key[1:]
		call := use("write", `{"path":"keys","content":"`+apptest.Key+` `+escaped+`"}`)
		call.Thinking = "I will write " + apptest.Key
		r.Model.Play(call, reply{Text: "done"})
		replied(r, r.Say("save it"), "done")
		check.Omits(r, r.Read("keys"), apptest.Key[1:])
		check.Omits(r, string(r.Model.LastRequest().Body), apptest.Key[1:])
		check.Contains(r, r.Model.LastRequest().Results(), "not the key")
		check.Equal(r, len(r.Model.Violations()), 0, "violations")

		r.Must(r.App.Close())
		files, err := filepath.Glob(filepath.Join(r.State, "chela.db*"))
		r.Must(err)
		check.Equal(r, len(files) > 0, true, "there is a database")
		for _, file := range files {
			data := check.ReadFile(r, file)
			check.Omits(r, data, apptest.Key[1:])
		}
	})
}

func TestAKeyThatBecomesKnownLaterIsMaskedWhereverItIsRead(t *testing.T) {
	const key = "later-0123456789abcdef"
	r := start(t, "")
	r.Model.Play(reply{Text: "You said " + key}, reply{Text: "ok"})
	id := r.Send(apptest.Input("my key is " + key))
	r.Wait(id)
	r.App.Secrets.Add(key)

	hides := func(report any, err error) {
		t.Helper()
		r.Must(err)
		text, _ := json.Marshal(report)
		check.Contains(t, string(text), "my key is")
		check.Omits(t, string(text), key)
	}
	hides(r.Entries(apptest.Main), nil)
	hides(r.App.Sessions.List(t.Context(), store.SessionFilter{}))
	hides(r.App.Sessions.Conversation(t.Context(), apptest.Main, store.Window{}))
	hides(r.App.Sessions.Search(t.Context(), api.SearchRequest{Words: "you said"}))
	hides(r.App.Reports.RequestBody(t.Context(), api.RunQuery{RunID: id, Request: 1}))
	r.Say("again")
	hides(string(r.Model.LastRequest().Body), nil)
}
