package web_test

import (
	"path/filepath"
	"testing"

	"chela/internal/testkit/apptest"
	"chela/internal/testkit/check"
	"chela/internal/testkit/fakemodel"
	"chela/web/webtest"
)

func TestAFolderIsGrantedForTheSession(t *testing.T) {
	r := webtest.Start(t, apptest.Setup{})
	check.WriteFile(t, filepath.Join(r.Env["HOME"], "src", "app", "a.txt"), "the text")
	r.Model.Play(fakemodel.Reply{Calls: calls("read", map[string]any{"path": "~/src/app/a.txt"})}, fakemodel.Reply{Text: "I have read it."})
	page := r.Visit("#/chat")
	say(page, "Read it")
	check.Contains(t, page.See(".approval"), filepath.Join("src", "app"), "Allow once", "Always allow")
	page.Look("approval-grant")
	page.Press("Allow for this session")
	page.See(".ending")
	check.Contains(t, r.Say("/sandbox").Reply, "(for the session)")
}
