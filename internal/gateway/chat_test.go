package gateway

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"image"
	"image/png"
	"slices"
	"strings"
	"testing"
	"time"

	"chela/internal/api"
	"chela/internal/core/event"
	"chela/internal/core/work"
	"chela/internal/testkit/check"
	"chela/internal/testkit/fakemodel"
)

const replyText = "message.content.0.text"

func readNote() []fakemodel.Call { return []fakemodel.Call{{Name: "read", Args: `{"path":"note"}`}} }

func TestATurnsFramesComeInTheDocumentedOrder(t *testing.T) {
	r := start(t, "")
	r.Write("note", "marzipan")
	r.Model.Play(fakemodel.Reply{Calls: readNote()}, fakemodel.Reply{Text: "done", Thinking: "pondering"})
	p, plain := r.connect(), r.open()
	plain.hello(`,"caps":[]`)
	id := p.send("agent", `{"agentId":"main","message":"go","idempotencyKey":"k","extraSystemPrompt":"Be brief.","model":"fake/b","novel":1}`)
	want(t, p.await("id", id, "payload.status", "ok"), "payload.runId", "k", "payload.result.payloads.0.text", "done")
	var steps []string
	for _, f := range p.frames[2:] {
		if f.Get("payload.stream").Str != "usage" {
			steps = append(steps, strings.TrimSpace(f.Get("payload.status").Str+f.Get("payload.state").Str+f.Get("payload.stream").Str+" "+f.Get("payload.data.phase").Str))
		}
	}
	got := strings.Join(steps, ", ")
	for strings.Contains(got, "assistant, delta, assistant, delta") {
		got = strings.Replace(got, "assistant, delta, ", "", 1)
	}
	check.Equal(t, got, "accepted, lifecycle start, tool start, item start, tool result, item end, assistant, delta, lifecycle end, final, ok")
	if request := r.Model.Requests()[0]; request.Model != "b" || !strings.Contains(request.System, "Be brief.") {
		t.Errorf("the model %s was sent %q", request.Model, request.System)
	}
	want(t, plain.finalEvent("k"), replyText, "done", "sessionKey", mainKey)
	check.Omits(t, fmt.Sprint(plain.frames), "marzipan", "pondering")
}

func TestNarrationAndACutStreamAreNotInTheFinalReply(t *testing.T) {
	r := start(t, `agents: {defaults: {model: {fallbacks: ["claude/b"]}}}`)
	r.Model.Play(fakemodel.Reply{Text: "Looking.", Calls: readNote()}, fakemodel.Reply{Status: 401, Error: "no"}, fakemodel.Reply{Text: "Found."})
	p := r.connect()
	p.say("k", "go")
	final := p.finalEvent("k")
	want(t, final, replyText, "Found.", "notices.#", "1")
	check.Contains(t, final.Get("message.content.1.text").Str, "claude/b")
	p.await("payload.state", "delta", "payload."+replyText, "Looking.")
	p.await("payload.stream", "notice")

	publish := func(kind event.Kind, text string) {
		r.App.Events.Publish(event.Event{Kind: kind, RunID: "cut", SessionKey: mainKey, Text: text})
	}
	publish(event.Start, "")
	publish(event.Text, "half")
	p.await("payload."+replyText, "half")
	publish(event.Reset, "")
	p.await("payload.runId", "cut", "payload.state", "delta", "payload.replace", "true", "payload."+replyText, "")
	publish(event.Text, "whole")
	p.await("payload."+replyText, "whole")
}

func TestSilenceAndFailure(t *testing.T) {
	r := start(t, "")
	r.Model.Play(fakemodel.Reply{Text: work.SilenceToken}, fakemodel.Reply{Status: 401, Error: "bad key"})
	p := r.connect()
	id := p.send("agent", `{"message":"hush","idempotencyKey":"quiet"}`)
	want(t, p.await("id", id, "payload.status", "ok"), "payload.result.payloads", "[]")
	want(t, p.finalEvent("quiet"), "state", "final", "message", "")
	want(t, p.call("chat.history", `{"sessionKey":"main"}`), "payload.messages.#", "1")

	id = p.send("agent", `{"message":"go","idempotencyKey":"bad"}`)
	want(t, p.await("id", id, "payload.status", "error"), "ok", "false", "error.code", "UNAVAILABLE")
	check.Contains(t, p.finalEvent("bad").Get("errorMessage").Str, "bad key")
	p.await("payload.stream", "lifecycle", "payload.data.phase", "error")
	want(t, p.call("agent.wait", `{"runId":"bad"}`), "payload.status", "error", "payload.retryable", "false")
}

func TestNoMarkerReachesAClient(t *testing.T) {
	r := start(t, "")
	r.Model.Play(fakemodel.Reply{Text: "**NO_REPLY**", Calls: readNote()}, fakemodel.Reply{Text: "[[reply_to_current]] Here.\nMEDIA:a.png\nHEARTBEAT_OK"})
	p := r.connect()
	p.call("chela.conversation.follow", `{"sessionKey":"main"}`)
	p.say("k", "go")
	const shown = "Here.\nFile: `a.png`"
	want(t, p.finalEvent("k"), replyText, shown)
	want(t, p.call("agent.wait", `{"runId":"k"}`), "payload.terminalReply.text", shown)
	want(t, p.call("chat.history", `{"sessionKey":"main"}`), "payload.messages.3.content.0.text", shown)
	want(t, p.call("chela.conversation", `{"sessionKey":"main"}`), "ok", "true")
	check.Omits(t, fmt.Sprint(p.frames), "NO_REPLY", "reply_to", "MEDIA", "HEARTBEAT_OK")
}

func TestARepeatedKeyStartsNothing(t *testing.T) {
	r, gate := start(t, ""), make(chan struct{})
	r.Model.Play(fakemodel.Reply{Text: "once", Gate: gate})
	p := r.connect()
	want(t, p.say("k", "go"), "payload.status", "started")
	want(t, p.say("k", "go"), "payload.status", "in_flight")
	want(t, p.call("agent.wait", `{"runId":"k","timeoutMs":1}`), "payload.status", "timeout")
	want(t, p.call("agent.wait", `{"runId":"never"}`), "payload.status", "timeout")
	waiting := p.send("agent.wait", `{"runId":"k"}`)
	want(t, p.call("sessions.patch", `{"key":"other"}`), "ok", "true") // the wait holds nothing up
	close(gate)
	want(t, p.await("id", waiting), "payload.status", "ok", "payload.terminalReply.text", "once")
	want(t, p.call("agent", `{"message":"go","idempotencyKey":"k"}`), "payload.result.payloads.0.text", "once")
	if n := len(r.Model.Requests()); n != 1 || len(p.seen("payload.state", "final")) != 1 {
		t.Errorf("%d model calls, and the frames %s", n, p.frames)
	}
}

func TestPipelinedMessagesAreAcceptedInOrder(t *testing.T) {
	r := start(t, "")
	p := r.connect()
	var words []string
	for n := range 100 {
		words = append(words, fmt.Sprintf("note%03d", n))
		p.send("chat.send", `{"sessionKey":"main","idempotencyKey":%q,"message":%[1]q}`, words[n])
	}
	for n, word := range words {
		p.finalEvent(word)
		if p.indexOf("payload.runId", word) != p.indexOf("id", fmt.Sprint("r", n+2)) {
			t.Errorf("an event of %s came before its response", word)
		}
	}
	var stored []string
	for _, e := range r.Entries(mainKey) {
		if text := e.Message.Text(); text != "pong" {
			stored = append(stored, text)
		}
	}
	if !slices.Equal(stored, words) {
		t.Errorf("stored %v", stored)
	}
}

func TestAMessageDuringARunIsSeenToWaitAndIsAnsweredOnce(t *testing.T) {
	r, gate := start(t, ""), make(chan struct{})
	r.Model.Play(fakemodel.Reply{Calls: readNote(), Gate: gate}, fakemodel.Reply{Text: "both"})
	p := r.connect()
	p.say("a", "first")
	r.modelAsked(1)
	p.say("b", "second")
	p.await("payload.runId", "b", "payload.state", "status", "payload.phase", "queued", "payload.ahead", "1")
	close(gate)
	want(t, p.finalEvent("a"), replyText, "both")
	want(t, p.finalEvent("b"), "state", "final", "joinedRunId", "a", "message", "")
	if requests := r.Model.Requests(); len(requests) != 2 || strings.Count(requests[1].Said(), "second") != 1 {
		t.Errorf("%d requests", len(requests))
	}
	if runs := r.server.hub.runningRuns(); len(runs) > 0 {
		t.Errorf("still remembered: %v", runs)
	}
}

func TestStoppingAHungRunSparesTheNextMessage(t *testing.T) {
	for method, params := range map[string]string{
		"chat.abort": `{"sessionKey":"main"}`, "chat.send": `{"sessionKey":"main","message":"/stop","idempotencyKey":"stop"}`,
	} {
		t.Run(method, func(t *testing.T) {
			r := start(t, "")
			r.Model.Play(fakemodel.Reply{Hang: true}, fakemodel.Reply{Text: "pong"})
			p := r.connect()
			p.say("hung", "hang")
			r.modelAsked(1)
			p.send("chat.send", `{"sessionKey":"main","message":"waits","idempotencyKey":"waits"}`)
			stop := p.send(method, "%s", params)
			p.say("next", "next")
			want(t, p.finalEvent("hung"), "state", "aborted")
			want(t, p.finalEvent("waits"), "state", "aborted")
			want(t, p.finalEvent("next"), replyText, "pong")
			if method == "chat.send" {
				check.Contains(t, p.finalEvent("stop").Get(replyText).Str, "Stopped")
			} else if p.indexOf("payload.runId", "hung", "payload.state", "aborted") > p.indexOf("id", stop, "payload.aborted", "true") {
				t.Error("the response came before the aborted event")
			}
		})
	}
}

func TestAMessageThatAResetOvertookIsRetryable(t *testing.T) {
	r := start(t, "")
	r.Model.Play(fakemodel.Reply{Hang: true}, fakemodel.Reply{Text: "pong"})
	p := r.connect()
	p.say("hung", "hang")
	r.modelAsked(1)
	id := p.send("agent", `{"message":"late","idempotencyKey":"late"}`)
	p.call("sessions.delete", `{"key":"main"}`)
	want(t, p.await("id", id, "ok", "false"), "error.retryable", "true", "error.details.cause", "session_changed")
	want(t, p.finalEvent("late"), "state", "error", "retryable", "true")
}

func TestAttachmentsAndTimeouts(t *testing.T) {
	r := start(t, "")
	var file bytes.Buffer
	r.Must(png.Encode(&file, image.NewGray(image.Rect(0, 0, 8, 8))))
	p, picture := r.connect(), base64.StdEncoding.EncodeToString(file.Bytes())
	p.call("chat.send", `{"sessionKey":"main","idempotencyKey":"k","attachments":[{"content":%q},{"content":"data:image/png;base64,%[1]s"}]}`, picture)
	p.finalEvent("k")
	if images := r.Model.Requests()[0].Messages[0].Images; images != 2 {
		t.Errorf("the model got %d pictures", images)
	}
	r.Model.Play(fakemodel.Reply{Hang: true})
	p.call("chat.send", `{"sessionKey":"main","idempotencyKey":"slow","message":"go","timeoutMs":1}`)
	want(t, p.finalEvent("slow"), "errorKind", "timeout")
}

func TestBadRequestsAreExplainedAndKeepTheConnection(t *testing.T) {
	r := start(t, "")
	p := r.connect()
	for _, c := range [][3]string{
		{"nothing", `{}`, "unknown method"},
		{"agent", `{"message":"x"}`, "idempotencyKey is required"},
		{"agent", `{"message":5}`, "message cannot be a JSON number"},
		{"agent", `[]`, "must be a JSON object"},
		{"agent", `{"message":" ","idempotencyKey":"k"}`, "empty"},
		{"agent", `{"message":"x","idempotencyKey":"k","agentId":"nobody"}`, "nobody"},
		{"agent", `{"message":"x","idempotencyKey":"k","thinking":"lots"}`, "lots"},
		{"agent", `{"message":"x","idempotencyKey":"k","timeout":-1}`, "negative"},
		{"agent", `{"idempotencyKey":"k","attachments":[{"fileName":"a.png","mimeType":"image/png","content":"aGk="}]}`, "a.png"},
		{"chat.send", `{"message":"x","idempotencyKey":"k"}`, "sessionKey is required"},
		{"sessions.delete", `{}`, "key is required"},
		{"sessions.archive", `{"key":"none"}`, "no session"},
		{"sessions.patch", `{"key":"main","model":"nowhere/x"}`, "nowhere"},
		{"sessions.list", `{"limit":-1}`, "negative"},
	} {
		answer := p.call(c[0], "%s", c[1])
		want(t, answer, "error.code", "INVALID_REQUEST")
		check.Contains(t, answer.Get("error.message").Str, c[2])
	}
	p.write(`{"id":"cut","type":`)
	want(t, p.await("id", "cut"), "ok", "false")
	want(t, p.call("health", "null"), "payload.ok", "true")
	if len(r.Model.Requests()) > 0 {
		t.Error("a bad request reached the model")
	}
}

func TestTextEventsStayInProportionToTheReply(t *testing.T) {
	bus := &event.Bus{}
	h, c := newHub(bus), &conn{ctx: t.Context(), identity: identity{scopes: api.Rights{"operator.read"}}}
	h.conns[c] = true
	h.sendEvent(event.Event{Kind: event.Start, RunID: "k"})
	const pieces, piece = 40_000, "word "
	now := time.Now()
	for range pieces { // The pieces come so slowly that textInterval delays none of them.
		h.sendEvent(event.Event{Kind: event.Text, RunID: "k", Text: piece})
		now = now.Add(time.Second)
		h.sendDueText(now)
	}
	if size := pieces * len(piece); c.buffered < size || c.buffered > 3*textGrowth*size {
		t.Errorf("%d bytes of text cost %d", size, c.buffered)
	}
}

func TestAClientThatDoesNotReadIsDroppedAndSlowsNoRun(t *testing.T) {
	r := start(t, "")
	r.connect() // and never reads again
	notice := strings.Repeat("x", 1<<20)
	check.Eventually(r, "the client to be dropped", func() bool {
		r.server.hub.mu.Lock()
		r.server.hub.broadcast("agent", object{"text": notice}, nil)
		r.server.hub.mu.Unlock()
		return len(r.server.hub.clients()) == 0
	})
	p := r.connect()
	p.say("k", "ping")
	want(t, p.finalEvent("k"), replyText, "pong")
	_, metrics := r.get("/metrics", bearer(token))
	check.Contains(t, metrics, "chela_slow_clients_total 1")
}
