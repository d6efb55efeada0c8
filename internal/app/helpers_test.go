package app_test

import (
	"testing"

	"chela/internal/core/event"
	"chela/internal/core/work"
	"chela/internal/testkit/apptest"
	"chela/internal/testkit/check"
	"chela/internal/testkit/fakemodel"
)

type reply = fakemodel.Reply

const withFallback = `agents: {defaults: {model: {fallbacks: ["fake/b"]}}}`

// start opens a chela for a test that runs beside the others.
func start(t *testing.T, config string) *apptest.Rig {
	t.Helper()
	t.Parallel()
	return apptest.New(t, apptest.Setup{Config: config})
}

// overBothAPIs runs a test once for each wire protocol.
func overBothAPIs(t *testing.T, test func(*apptest.Rig)) {
	t.Parallel()
	for _, provider := range []string{"fake", "claude"} {
		t.Run(provider, func(t *testing.T) { test(start(t, `agents: {defaults: {model: {primary: "`+provider+`/a"}}}`)) })
	}
}

func use(tool, arguments string) reply {
	return reply{Calls: []fakemodel.Call{{Name: tool, Args: arguments}}}
}

// mark is a call whose every run leaves a line in the file "marks".
func mark() reply { return use("exec", `{"command":"echo ran >> marks"}`) }

// failure asks for next to no wait before the retry.
func failure(status int, message string) reply {
	return reply{Status: status, Error: message, Headers: map[string]string{"Retry-After-Ms": "1"}}
}

func modelsAsked(r *apptest.Rig) (models string) {
	for _, req := range r.Model.Requests() {
		models += req.Model
	}
	return models
}

// onScreen is the text that a listener ends up with after the last block of narration.
func onScreen(events []event.Event) (text string) {
	for _, e := range events {
		switch e.Kind {
		case event.Text:
			text += e.Text
		case event.Reset, event.Block:
			text = ""
		default:
		}
	}
	return text
}

func replied(t testing.TB, o work.Outcome, want string) {
	t.Helper()
	if o.Status != work.OK || o.Reply != want {
		t.Fatalf("got %s, %q, %q; want the reply %q", o.Status, o.Reply, o.Error, want)
	}
}

func failed(t testing.TB, o work.Outcome, cause work.Cause, parts ...string) {
	t.Helper()
	check.Equal(t, o.Cause, cause, "cause")
	check.Equal(t, o.Reply, "", "reply")
	check.Contains(t, o.Error, parts...)
}
