package gateway

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"chela/internal/testkit/apptest"
	"chela/internal/testkit/check"
	"chela/internal/testkit/fakemodel"
)

func TestRunsAreListedInPagesAndMeasured(t *testing.T) {
	r := start(t, "")
	r.Model.Play(fakemodel.Reply{Text: "one"}, fakemodel.Reply{Status: 400, Error: "no such luck"}, fakemodel.Reply{Text: "three"})
	first := r.Say("first question").RunID
	r.Say("second question")
	r.Say("third question")
	p := r.connect()

	page := p.call("chela.runs", `{"limit":2}`)
	want(r, page, "payload.runs.#.asked", `["third question","second question"]`, "payload.runs.#.status", `["ok","error"]`)
	want(r, p.call("chela.runs", `{"limit":2,"before":%s}`, page.Get("payload.next")), "payload.runs.#.runId", `["`+first+`"]`, "payload.next", "")
	want(r, p.call("chela.runs", `{"failed":true}`), "payload.runs.#.asked", `["second question"]`)
	want(r, p.call("chela.runs", `{"sessionKey":"agent:main:other"}`), "payload.runs", "[]")

	measured := p.call("chela.run.context", `{"runId":%q}`, first)
	want(r, measured, "payload.request", "1", "payload.model", "fake/a")
	if got, body := measured.Get("payload.bytes").Int(), p.call("chela.request", `{"runId":%q,"request":1}`, first).Get("payload").String(); int(got) != len(body) {
		t.Errorf("measured %d bytes of a request of %d", got, len(body))
	}
	check.Contains(r, p.call("chela.run.context", `{"runId":%q,"request":2}`, first).Get("error.message").String(), "no such request")

	want(r, p.call("sessions.delete", `{"key":%q}`, mainKey), "ok", "true")
	if left := p.call("chela.runs", `{}`); !left.Get("ok").Bool() || strings.Contains(left.Raw, "question") {
		t.Errorf("after a delete: %s", left.Raw)
	}
}

func TestSkillsAreReportedWithTheirReasons(t *testing.T) {
	r := start(t, "")
	r.Write("skills/tides/SKILL.md", "---\nname: tides\ndescription: Tide tables\n---\nLook them up.")
	r.Write("skills/boat/SKILL.md", "---\nname: boat\ndescription: Sail\nmetadata: {openclaw: {requires: {bins: [no-such-program]}}}\n---\nSail.")
	p := r.connect()
	want(r, p.call("chela.skills", `{}`), `payload.skills.#(name=="tides").status`, "ready", `payload.skills.#(name=="boat").reasons.0.kind`, "bins")
	want(r, p.call("chela.skills", `{"agentId":"nobody"}`), "error.code", "INVALID_REQUEST")
}

func TestMemoryIsBrowsedWithoutSecretsOrOtherFiles(t *testing.T) {
	r := start(t, "")
	r.Write("MEMORY.md", "The passport expires in May. "+apptest.Key)
	r.Write("memory/trips/rome.md", "Trains are quick.")
	r.Write("memory/.hidden/x.md", "x")
	r.Write("USER.md", "not a note")
	p := r.connect()
	want(r, p.call("chela.memory.notes", `{}`), "payload.notes.#.path", `["MEMORY.md","memory/trips/rome.md"]`)
	want(r, p.call("chela.memory.read", `{"path":"MEMORY.md"}`), "payload.text", "The passport expires in May. [secret hidden]")
	for _, path := range []string{"USER.md", "memory/../USER.md", "../state/chela.json", "memory/none.md", ""} {
		want(r, p.call("chela.memory.read", `{"path":%q}`, path), "ok", "false")
	}
	found := p.call("chela.memory.search", `{"query":"passport"}`)
	want(r, found, "payload.results.0.path", "MEMORY.md", "payload.results.0.snippet", "The passport expires in May. [secret hidden]")
	want(r, p.call("chela.memory.search", `{"query":" "}`), "error.code", "INVALID_REQUEST")
}

func TestASavedConfigIsInForceAtOnceWithItsSecrets(t *testing.T) {
	r := start(t, `spending: {perRun: {tokens: 1111}}`)
	p := r.connect()
	opened := p.call("chela.config.open", `{}`).Get("payload")
	path, text := opened.Get("files.0.path").String(), opened.Get("files.0.text").String()
	send := func(method, tokens string) string {
		return p.call(method, `{"version":%q,"files":[{"path":%q,"text":%s}]}`, opened.Get("version"), path, encode(strings.Replace(text, "1111", tokens, 1))).Raw
	}
	check.Contains(r, send("chela.config.check", "-1"), `"key":"spending.perRun.tokens"`)
	check.Contains(r, send("chela.config.save", "-1"), `"key":"spending.perRun.tokens"`)
	check.Contains(r, send("chela.config.save", "2222"), `"saved":true`)
	if cfg := r.App.Config(); cfg.Spending.PerRun.Tokens != 2222 || cfg.Models.Providers["fake"].APIKey != apptest.Key {
		t.Errorf("in force: %+v", cfg.Spending)
	}
	check.Contains(r, send("chela.config.save", "3333"), `"stale":true`)

	r.Must(os.WriteFile(filepath.Join(r.State, "chela.json"), []byte("{ // "+apptest.Key+" "+token+"\n oops"), 0o600))
	want(r, p.call("chela.config.open", `{}`), "payload.errors.0.line", "2")
	for _, frame := range p.frames {
		check.Omits(t, frame.Raw, apptest.Key, token)
	}
}

func TestOnlyAnAdminEditsTheConfig(t *testing.T) {
	p := start(t, "").open()
	want(t, p.hello(`,"scopes":["operator.read","operator.write"]`), "ok", "true")
	for _, method := range []string{"chela.config.open", "chela.config.check", "chela.config.save", "chela.setup.options", "chela.setup.models", "chela.setup.apply"} {
		check.Contains(t, p.call(method, `{}`).Get("error.message").String(), "operator.admin")
	}
	want(t, p.call("chela.config.schema", `{}`), "payload.properties.gateway.properties.port.type", "integer")
}

func TestSetUpSavesOnlyAKeyThatWorksAndNeedsNoRestart(t *testing.T) {
	const good, bad = "sk-good-0123456789abcdef", "sk-bad-0123456789abcdef"
	r := start(t, `gateway: {reload: {mode: "off"}}`)
	r.Model.Script(func(req fakemodel.Request) fakemodel.Reply {
		if req.Key != good {
			return fakemodel.Reply{Status: 401, Error: "invalid key " + req.Key}
		}
		return fakemodel.Reply{Text: "hello from " + req.Model}
	})
	p := r.connect()
	const plan = `{"model":{"provider":"custom","baseUrl":"%s/v1","key":%q,"model":"mine","images":true},"timezone":"asia/tokyo","unconfined":"off"}`
	want(r, p.call("chela.setup.apply", plan, r.Model.URL, bad), "payload.failure.field", "key")
	if _, err := os.Stat(filepath.Join(r.State, ".env")); err == nil {
		t.Error("a key that failed was saved")
	}
	want(r, p.call("chela.setup.models", `{"provider":"custom"}`), "payload.failure.field", "baseUrl")
	want(r, p.call("chela.setup.models", `{"provider":"fake"}`), "payload.models.0.id", "a")
	want(r, p.call("chela.setup.apply", `{"model":{"provider":"fake"},"timezone":"Mars/Base"}`), "payload.failure.field", "timezone")
	want(r, p.call("chela.setup.apply", plan, r.Model.URL, good), "payload.model", "custom/mine")
	want(r, p.call("chela.setup.options", `{}`), "payload.timezone", "Asia/Tokyo")
	want(r, p.call("chela.models", `{}`), "payload.model.ref", "custom/mine", "payload.model.images", "true")
	if reply, mode := r.Say("hi").Reply, r.App.Config().Agents.Defaults.Sandbox.Mode; reply != "hello from mine" || mode != "off" {
		t.Errorf("the reply is %q, with the sandbox %s", reply, mode)
	}
	for _, frame := range p.frames {
		check.Omits(t, frame.Raw, good, bad)
	}
}
