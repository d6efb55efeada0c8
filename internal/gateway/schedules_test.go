package gateway

import (
	"net/http"
	"testing"

	"chela/internal/testkit/check"
)

func TestChangesToJobsAreAnnounced(t *testing.T) {
	p := start(t, "").connect()
	id := p.call("cron.add", `{"schedule":{"at":"9d"},"payload":{"message":"tea"}}`).Get("payload.id").Str
	p.call("cron.update", `{"id":%q,"patch":{"name":"coffee"}}`, id)
	p.call("cron.remove", `{"id":%q}`, id)
	for _, action := range []string{"added", "updated", "removed"} {
		want(t, p.await("event", "cron", "payload.action", action), "payload.jobId", id)
	}
}

func TestWakeGivesTheMainSessionATurnNowOrLater(t *testing.T) {
	r := start(t, "")
	p := r.connect()
	check.Contains(t, p.call("wake", `{"mode":"now"}`).Get("error.message").Str, "text is required")
	check.Contains(t, p.call("wake", `{"mode":"soon","text":"x"}`).Get("error.message").Str, "next-heartbeat")
	want(t, p.call("wake", `{"mode":"next-heartbeat","text":"the bins"}`), "payload.ok", "true")
	want(t, p.call("chat.history", `{"sessionKey":"main"}`), "payload.messages", "[]")
	want(t, p.call("wake", `{"mode":"now","text":"the post"}`), "payload.ok", "true")
	r.modelAsked(1)
	check.Contains(t, r.Model.Requests()[0].Fresh(), "the bins", "the post")
}

func TestWebhooksAnswerAcrossAChangeOfAChannel(t *testing.T) {
	t.Parallel()
	const hooks = `hooks: {enabled: true, token: "hook-secret", mappings: [{match: {path: "mail"}, messageTemplate: "Mail"}]}`
	r := start(t, hooks)
	first := r.App.Config()
	r.save("chela.json", `{$include: "base.json", channels: {slack: {enabled: false}}, `+hooks+`}`)
	check.Eventually(r, "the reload", func() bool { return r.App.Config() != first })
	for path, body := range map[string]string{"agent": `{"message": "x"}`, "wake": `{"text": "x", "mode": "next-heartbeat"}`, "mail": `{}`} {
		if status, text := r.request(http.MethodPost, "/hooks/"+path, body, bearer("hook-secret")); status != http.StatusOK {
			t.Errorf("%s gave %d: %s", path, status, text)
		}
	}
}
