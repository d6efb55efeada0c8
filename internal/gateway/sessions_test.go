package gateway

import (
	"fmt"
	"strings"
	"testing"

	"chela/internal/testkit/check"
	"chela/internal/testkit/fakemodel"
)

func TestSessionMethods(t *testing.T) {
	r := start(t, "")
	p := r.connect()
	want(t, p.call("sessions.subscribe", "{}"), "payload.subscribed", "true")
	want(t, p.call("chat.history", `{"sessionKey":"main"}`), "payload.messages", "[]")
	want(t, p.call("sessions.describe", `{"key":"main"}`), "payload", `{"session":null}`)
	want(t, p.call("sessions.compact", `{"key":"main"}`), "payload.compacted", "false")
	want(t, p.call("sessions.patch", `{"key":"main","label":"Home","model":"fake/b"}`), "payload.entry.model", "b")
	p.await("event", "sessions.changed", "payload.sessionKey", mainKey)
	p.say("k", "hello")
	p.finalEvent("k")
	p.call("sessions.patch", `{"key":"other"}`)
	want(t, p.call("sessions.list", `{"limit":1}`), "payload.count", "1", "payload.totalCount", "2", "payload.nextOffset", "1", "payload.defaults.model", "a")
	before := p.call("sessions.patch", `{"key":"main","model":null}`)
	want(t, before, "payload.entry.model", "a", "payload.entry.label", "Home")

	after := p.call("sessions.reset", `{"key":"main"}`)
	want(t, after, "payload.entry.label", "Home")
	if id := "payload.entry.sessionId"; before.Get(id).Str == after.Get(id).Str {
		t.Error("the reset kept the transcript")
	}
	want(t, p.call("sessions.archive", `{"key":"other"}`), "payload.entry.archived", "true")
	want(t, p.call("sessions.list", `{}`), "payload.sessions.#.key", `["agent:main:main"]`)
	check.Contains(t, p.call("chat.send", `{"sessionKey":"other","message":"x","idempotencyKey":"x"}`).Get("error.message").Str, "archived")
	want(t, p.call("sessions.patch", `{"key":"other","archived":false}`), "payload.entry.archived", "false")
	want(t, p.call("sessions.delete", `{"key":"other"}`), "payload.deleted", "true")
	want(t, p.call("sessions.delete", `{"key":"other"}`), "payload.deleted", "false")
}

func TestHistoryInBothProtocolsAndAcrossACompaction(t *testing.T) {
	r := start(t, "")
	for n := range 20 {
		r.Say(fmt.Sprint(n, strings.Repeat(" lorem", 2000)))
	}
	r.Say("last")
	r.Model.Play(fakemodel.Reply{Text: "a summary"})
	p, old := r.connect(), r.open()
	want(t, p.call("sessions.compact", `{"key":"main"}`), "payload.compacted", "true", "payload.result.summary", "a summary")
	want(t, p.call("chat.history", `{"sessionKey":"main","limit":3}`).Get("payload"), "hasMore", "true",
		"messages.#.role", `["user","assistant","system"]`, "messages.0.content", "last", "messages.2.__openclaw.kind", "compaction")
	old.hello(`,"maxProtocol":3`)
	want(t, old.call("chat.history", `{"sessionKey":"main"}`).Get("payload"), "hasMore", "false", "messages.#", "43",
		"messages.0.__openclaw.seq", "1", "messages.40.content.0.text", "last")
}

func TestListsAndStatus(t *testing.T) {
	p := start(t, "").connect()
	want(t, p.call("agents.list", "{}"), "payload.defaultId", "main", "payload.agents.0.model.primary", "fake/a")
	want(t, p.call("models.list", "{}"), `payload.models.#(provider=="claude").contextWindow`, "200000")
	want(t, p.call("commands.list", "{}"), `payload.commands.#(name=="stop").textAliases.0`, "/stop")
	want(t, p.call("system-presence", "{}"), "payload.#", "2", "payload.0.mode", "gateway")
	want(t, p.call("status", "{}"), "payload.sessions.defaults.model", "a", "payload.gateway.clients", "1")
	want(t, p.call("health", "{}"), "payload.defaultAgentId", "main", "payload.sessions.count", "0")
}
