//go:build unix

package gateway

import (
	"testing"

	"chela/internal/testkit/check"
	"chela/internal/testkit/fakemodel"
)

func TestAClientApprovesACommand(t *testing.T) {
	r := start(t, `tools: {exec: {mode: "ask"}}`)
	r.Model.Play(fakemodel.Reply{Calls: []fakemodel.Call{{Name: "exec", Args: `{"command":"echo x >made"}`}}}, fakemodel.Reply{Text: "done"})
	p := r.connect()
	p.say("k", "go")
	id := p.await("event", "exec.approval.requested", "payload.request.command", "echo x >made").Get("payload.id").Str
	want(t, p.call("exec.approval.list", "{}"), "payload.0.id", id, "payload.0.request.sessionKey", mainKey)
	want(t, p.call("exec.approval.resolve", `{"id":%q,"decision":"perhaps"}`, id), "ok", "false")
	want(t, p.call("exec.approval.resolve", `{"id":%q,"decision":"allow-always"}`, id), "payload.ok", "true")
	p.await("event", "exec.approval.resolved", "payload.id", id, "payload.decision", "allow-always")
	p.finalEvent("k")
	check.Contains(t, r.Read("made"), "x")
	want(t, p.call("exec.approval.resolve", `{"id":%q,"decision":"deny"}`, id), "ok", "false")
	want(t, p.call("exec.approvals.get", "{}"), "payload.file.agents.main.allowlist.0.command", "echo x >made", "payload.file.defaults.ask", "on-miss")
}

func TestAClientAsksForItself(t *testing.T) {
	p := start(t, "").connect()
	request := p.send("exec.approval.request", `{"command":"ls","twoPhase":true}`)
	id := p.await("id", request, "payload.status", "accepted").Get("payload.id").Str
	p.await("event", "exec.approval.requested", "payload.id", id)
	p.call("exec.approval.resolve", `{"id":%q,"decision":"allow-once"}`, id)
	p.await("id", request, "payload.decision", "allow-once")
	check.Contains(t, p.call("exec.approval.request", `{"command":"ls","timeoutMs":1}`).Raw, `"decision":null`)
}
