package openaiapi

import (
	"os"
	"os/exec"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"chela/internal/core/event"
	"chela/internal/core/work"
	"chela/internal/testkit/apptest"
	"chela/internal/testkit/check"
	"chela/internal/testkit/fakemodel"
)

func noHold(s *server) { s.holdBack = 0 }

func TestRelay(t *testing.T) {
	// In a script, "." lets the hold run out, "!" is a reset, "#" a block and "=" the reply.
	for name, c := range map[string]struct{ script, want string }{
		"a quick reply":           {"Hel|lo|=Hello", "Hello"},
		"a slow reply":            {"Hel|.|lo |you \n|=Hello you", "Hel|lo| you"},
		"short narration":         {"Looking.|#Looking.|.|Done|=Done", "Done"},
		"long narration":          {"Look|.|#Looking.|Do|.|ne|=Done", "Look|ing.|\n\nDo|ne"},
		"a quick failure":         {"Wro|!|Right|.|=Right", "Right"},
		"a retry that agrees":     {"One two|.|!|One|.| two three|=One two three", "One two| three"},
		"a retry that differs":    {"One|.|!|Uno|.| dos|=Uno dos", "One|" + restartNotice + "|Uno| dos"},
		"a shorter retry":         {"One two|.|!|One|.|=One", "One two|" + restartNotice + "|One"},
		"a retry that uses tools": {"One|.|!|Wait|#Wait|Done|=Done", "One|" + restartNotice + "|Wait|\n\nDone"},
		"a reply of two blocks":   {"a|b|.|=a\nb c", "ab| c"},
		"silence":                 {"=", ""},
	} {
		synctest.Test(t, func(t *testing.T) {
			var pieces []string
			r := &textBuffer{hold: time.Second, emit: func(piece string) { pieces = append(pieces, piece) }}
			for step := range strings.SplitSeq(c.script, "|") {
				switch step[0] {
				case '.':
					time.Sleep(time.Second)
				case '!':
					r.observe(event.Event{Kind: event.Reset})
				case '#':
					r.observe(event.Event{Kind: event.Block, Text: step[1:]})
				case '=':
					r.complete(step[1:])
					continue
				default:
					r.observe(event.Event{Kind: event.Text, Text: step})
				}
				r.flushDue()
			}
			check.Equal(t, strings.Join(pieces, "|"), c.want, name)
		})
	}
}

func TestChatStreamShowsOnlyTheReply(t *testing.T) {
	r := serve(t, apptest.Setup{})
	r.Model.Play(
		fakemodel.Reply{Text: strings.Repeat("broken ", 20), Cut: true},
		fakemodel.Reply{Text: "Let me look.", Calls: []fakemodel.Call{{Name: "read", Args: `{"path": "x"}`}}},
		fakemodel.Reply{Thinking: "private", Text: "The answer."},
		fakemodel.Reply{Text: work.SilenceToken},
	)
	a := r.call(chatPath, say("hi", streaming+`, "stream_options": {"include_usage": true}`))
	check.Equal(t, a.header.Get("Content-Type"), "text/event-stream", "type")
	check.Equal(t, a.streamed(), "The answer.", "text")
	check.Equal(t, strings.Join(a.each("[choices.#,choices.0.delta.role,choices.0.finish_reason]"), ""), `[1,"assistant",null][1,null][1,"stop"][0][]`, "chunks")
	check.Equal(t, len(a.each("usage.total_tokens")), 1, "usage chunks")
	check.Equal(t, strings.HasSuffix(a.body, "data: [DONE]\n\n"), true, "ends with DONE")

	a = r.call(chatPath, say("hi", streaming))
	check.Equal(t, a.streamed()+strings.Join(a.each("usage"), ""), "", "silence")
	check.Equal(t, strings.Contains(r.call(chatPath, say("/help", streaming)).streamed(), "/stop"), true, "a command's answer")
}

func TestResponsesStream(t *testing.T) {
	r := serve(t, apptest.Setup{})
	a := r.call(responsesPath, `{"input": "hi", "stream": true}`)
	check.Equal(t, strings.ReplaceAll(strings.Join(a.each("type"), " "), "response.", ""),
		"created in_progress output_item.added content_part.added output_text.delta output_text.done content_part.done output_item.done completed", "events")
	check.Equal(t, strings.Join(a.each("sequence_number"), ""), "012345678", "numbers")
	check.Equal(t, strings.Join(a.each("response.output.0.content.0.text"), ""), "pong", "final text")

	r.Model.Play(fakemodel.Reply{Status: 401})
	a = r.call(responsesPath, `{"input": "hi", "stream": true}`)
	check.Equal(t, strings.Join(a.each("type")[4:], " "), "response.failed error", "last events")
	a = r.call(chatPath, say("hi", streaming))
	check.Equal(t, strings.Join(append(a.each("error.code"), a.each("choices.0.finish_reason")...), " "), "model", "a chat stream's end")
}

func TestTextAndKeepAlivesComeDuringTheRun(t *testing.T) {
	r := serve(t, apptest.Setup{}, func(s *server) { s.holdBack, s.keepAlive = time.Millisecond, 5*time.Millisecond })
	r.Model.Play(fakemodel.Reply{Text: "early " + strings.Repeat("words ", 20), Stall: true})
	r.listen(say("hi", streaming)).until("early").until(": keep-alive")
}

func TestDisconnect(t *testing.T) {
	r := serve(t, apptest.Setup{}, noHold)
	gate := make(chan struct{})
	r.Model.Play(fakemodel.Reply{Text: "late", Gate: gate})
	keyed := r.listen(say("hi", streaming), "Idempotency-Key", "k")
	plain := r.listen(say("hi", streaming))
	r.Must(r.Model.AwaitRequests(t.Context(), 2))
	keyed.leave()
	plain.leave()
	check.Equal(t, r.Wait(plain.header.Get("X-Request-Id")).Status, work.Aborted, "without a key")

	again := r.listen(say("hi", streaming), "Idempotency-Key", "k")
	close(gate)
	check.Equal(t, again.until("[DONE]").streamed(), "late", "with a key")
	check.Equal(t, len(r.Model.Requests()), 2, "model requests")
}

func TestStreamsOfOneSessionDoNotMix(t *testing.T) {
	r := serve(t, apptest.Setup{}, noHold)
	gate := make(chan struct{})
	r.Model.Play(fakemodel.Reply{Text: "for the first", Gate: gate}, fakemodel.Reply{Text: "for the second"})
	first, second := r.listen(say("1", streaming+`, "user": "u"`)), r.listen(say("2", streaming+`, "user": "u"`))
	close(gate)
	check.Equal(t, first.until("[DONE]").streamed(), "for the first", "first")
	check.Equal(t, second.until("[DONE]").streamed(), "for the second", "second")
}

func TestSlowReaderDoesNotSlowTheRun(t *testing.T) {
	r := serve(t, apptest.Setup{}, noHold)
	long := strings.Repeat("<", 1<<20) // six times that in JSON, which is more than the sockets hold
	r.Model.Play(fakemodel.Reply{Text: long})
	stream := r.listen(say("hi", streaming))
	check.Equal(t, r.Wait(stream.header.Get("X-Request-Id")).Status, work.OK, "status before anything is read")
	check.Equal(t, stream.until("[DONE]").streamed() == long, true, "whole")
}

// TestOfficialClient needs node on the PATH and, in CHELA_TEST_OPENAI_NPM, the folder of the npm package openai.
func TestOfficialClient(t *testing.T) {
	module := os.Getenv("CHELA_TEST_OPENAI_NPM")
	if module == "" {
		t.Skip("set CHELA_TEST_OPENAI_NPM to the folder of the npm package openai")
	}
	r := serve(t, apptest.Setup{}, noHold)
	r.Model.Script(func(req fakemodel.Request) fakemodel.Reply {
		if strings.Contains(req.Fresh(), "fail") {
			return fakemodel.Reply{Status: 400, Error: "no"}
		}
		if results := req.Results(); len(results) > 0 {
			return fakemodel.Reply{Text: strings.Join(results, ",")}
		} else if strings.Contains(req.Fresh(), "doors") {
			return fakemodel.Reply{Calls: []fakemodel.Call{{Name: "door", Args: `{"which":"front"}`}, {Name: "door", Args: `{"which":"back"}`}}}
		}
		return fakemodel.Reply{Text: strings.Repeat("pong ", len(req.Messages))}
	})
	out, err := exec.CommandContext(t.Context(), "node", "testdata/client.cjs", module, r.url+"/v1").CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	check.Equal(t, len(r.Model.Requests()), 16, "model requests, which a retry would add to")
}
