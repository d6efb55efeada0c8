package app_test

import (
	"encoding/json"
	"strings"
	"testing"

	"chela/internal/app"
	"chela/internal/apptest"
	"chela/internal/llm"
	"chela/internal/transcript"
)

func TestAnImportLeavesNoSecretInAnyPartOfAMessage(t *testing.T) {
	r := apptest.New(t, apptest.Setup{})
	said := llm.UserText("my key is " + apptest.Key)
	said.Preamble = "[From " + apptest.Key + "]"
	session, err := r.App.Import(t.Context(), app.Import{SessionKey: "brought", Entries: []transcript.Entry{transcript.Of(said)}})
	r.Must(err)
	entries, err := r.App.Entries(t.Context(), session.ID, 1, 2)
	r.Must(err)
	if stored, _ := json.Marshal(entries); !strings.Contains(string(stored), "[From ") || strings.Contains(string(stored), apptest.Key) {
		t.Errorf("stored: %s", stored)
	}
}
