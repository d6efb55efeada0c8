package app_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"image"
	"image/png"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"chela/internal/api"
	"chela/internal/core/event"
	"chela/internal/core/llm"
	"chela/internal/core/transcript"
	"chela/internal/core/work"
	"chela/internal/testkit/apptest"
	"chela/internal/testkit/check"
	"chela/internal/testkit/fakemodel"
)

func TestCallThatIsStoppedHalfWayIsNeverRunOrReplayed(t *testing.T) {
	overBothAPIs(t, func(r *apptest.Rig) {
		half := use("write", `{"path":"a.txt","content":"`+strings.Repeat("x", 500)+`"}`)
		half.Text, half.Stall = "Writing it.", true
		r.Model.Play(half, reply{Text: "fine"})
		events := r.App.Events.Subscribe(apptest.Main)
		id := r.Send(apptest.Input("write"))
		for shown := ""; shown == ""; {
			batch, err := events.Next(r.Context())
			r.Must(err)
			shown = onScreen(batch)
		}
		replied(r, r.Say("/stop"), "Stopped.")
		check.Equal(r, r.Wait(id).Status, work.Aborted, "status")
		r.Must(r.Model.AwaitDisconnects(r.Context(), 1))

		replied(r, r.Say("again"), "fine")
		next := r.Model.LastRequest()
		check.Contains(r, next.Messages[1].Text, "Writing")
		check.Equal(r, len(next.Messages[1].Calls)+len(next.Results()), 0, "calls and results")
		check.Equal(r, r.Read("a.txt"), "", "the file")
	})
}

func TestRepeatedCallIsWarnedOfAndThenEndsTheTurn(t *testing.T) {
	r := start(t, "")
	r.Model.Play(use("exec", `{"command":"echo same"}`))
	failed(t, r.Say("go"), work.CauseLimit, "repeated the same exec call")
	requests := r.Model.Requests()
	check.Equal(t, len(requests), 8, "requests")
	check.Omits(t, requests[3].Results()[2], "Warning")
	check.Contains(t, requests[4].Results()[3], "Warning")
	r.Model.Play(use("exec", `{"command":"echo same"}`), reply{Text: "fine"})
	replied(t, r.Say("once more"), "fine")
}

func TestStepLimitEndsOnlyItsTurn(t *testing.T) {
	r := start(t, `agents: {defaults: {maxModelCalls: 2}}`)
	r.Model.Play(mark(), mark(), mark(), reply{Text: "fine"})
	failed(t, r.Say("go"), work.CauseLimit, "maxModelCalls")
	check.Equal(t, r.Read("marks"), "ran\nran\n", "marks")
	replied(t, r.Say("go on"), "fine")
}

func TestEmptyReplyIsAskedForOnceMore(t *testing.T) {
	overBothAPIs(t, func(r *apptest.Rig) {
		r.Model.Play(mark(), reply{}, reply{Thinking: "only thoughts"}, reply{}, reply{Text: "fine"})
		failed(r, r.Say("go"), work.CauseModel, "empty", "these tools did run: exec")
		check.Equal(r, len(r.Model.Requests()), 3, "requests")
		replied(r, r.Say("again"), "fine")
	})
}

func TestSilenceIsASuccess(t *testing.T) {
	r := start(t, withFallback)
	r.Model.Play(reply{Text: "NO_REPLY"})
	o, events := r.Turn(apptest.Input("psst"))
	replied(t, o, "")
	check.Equal(t, onScreen(events), "", "shown")
	check.Equal(t, modelsAsked(r), "a", "models")
}

func TestCutOffCallLeavesTheFileAlone(t *testing.T) {
	overBothAPIs(t, func(r *apptest.Rig) {
		r.Write("a.txt", "before")
		for i, finish := range []fakemodel.Finish{fakemodel.Length, fakemodel.ToolUse} {
			cut := use("write", `{"path":"a.txt","content":"hel`)
			cut.Finish = finish
			r.Model.Play(cut, reply{Text: "fine"})
			replied(r, r.Say("write"), "fine")
			check.Contains(r, r.Model.LastRequest().Results()[i], "cut off")
			check.Equal(r, r.Read("a.txt"), "before", "the file")
		}
	})
}

func TestBadCallsBecomeResults(t *testing.T) {
	overBothAPIs(t, func(r *apptest.Rig) {
		r.Model.Play(reply{Calls: []fakemodel.Call{{Name: "read"}, {Name: "read", Args: "null"}, {Name: "teleport", Args: "{}"}}}, reply{Text: "fine"})
		replied(r, r.Say("go"), "fine")
		next := r.Model.LastRequest()
		for i := range 2 {
			check.Equal(r, next.Messages[1].Calls[i].Args, "{}", "replayed arguments")
			check.Contains(r, next.Results()[i], "path")
		}
		check.Contains(r, next.Results()[2], "teleport", "exec", "read")
	})
}

func TestRejectedImageGivesWayToAPlaceholderForGood(t *testing.T) {
	overBothAPIs(t, func(r *apptest.Rig) {
		var picture bytes.Buffer
		r.Must(png.Encode(&picture, image.NewGray(image.Rect(0, 0, 4, 4))))
		r.Model.Script(func(req fakemodel.Request) reply {
			if req.Messages[0].Images+req.Messages[min(1, len(req.Messages)-1)].Images > 0 {
				return reply{Status: 400, Error: "Could not process image"}
			}
			return reply{Text: "fine"}
		})
		in := apptest.Input("look")
		in.Message.Content = append(in.Message.Content,
			llm.Block{Type: llm.ImageBlock, MimeType: "image/png", Data: base64.StdEncoding.EncodeToString(picture.Bytes())})
		o := r.Wait(r.Send(in))
		replied(r, o, "fine")
		check.Contains(r, o.Notices, "rejected an image")
		r.Restart()
		replied(r, r.Say("plain text"), "fine")
		check.Equal(r, len(r.Model.Requests()), 3, "requests")
		check.Contains(r, r.Model.LastRequest().Said(), "An image was here")
	})
}

func TestReasoningGoesOnlyToItsModelUntilItsSignatureIsRefused(t *testing.T) {
	r := start(t, `agents: {defaults: {model: {primary: "claude/a"}, thinkingDefault: "low"}}`)
	r.Model.Play(reply{Thinking: "private thoughts", Text: "one"}, reply{Text: "fine"})
	r.Say("first")
	r.Restart()
	r.Say("second")
	check.Equal(t, r.Model.LastRequest().Messages[1].Thinking, "private thoughts", "replayed")
	other := apptest.Input("third")
	other.Options.Model = "claude/b"
	r.Turn(other)
	check.Omits(t, string(r.Model.LastRequest().Body), "private thoughts")

	r.Model.Script(func(req fakemodel.Request) reply {
		if req.Messages[1].Thinking != "" {
			return reply{Status: 400, Error: "messages.1.content.0: Invalid `signature` in `thinking` block"}
		}
		return reply{Text: "fine"}
	})
	replied(t, r.Say("fourth"), "fine")
	replied(t, r.Say("fifth"), "fine")
	check.Equal(t, modelsAsked(r), "aabaaa", "models")
	check.Equal(t, r.Entries(apptest.Main)[1].Message.Content[0].Thinking, "private thoughts", "stored")
}

func TestNarrationAndReasoningStayOutOfTheReply(t *testing.T) {
	r := start(t, "")
	step := mark()
	step.Text = "Let me check."
	r.Model.Play(step, reply{Text: "<think>private thoughts</think>It is done."})
	o, events := r.Turn(apptest.Input("go"))
	replied(t, o, "It is done.")
	check.Equal(t, onScreen(events), "It is done.", "shown")
	var blocks []string
	for _, e := range events {
		if e.Kind == event.Block {
			blocks = append(blocks, e.Text)
		}
	}
	check.Equal(t, blocks, []string{"Let me check."}, "blocks")
}

func TestEachRequestBeginsWithTheOneBefore(t *testing.T) {
	r := start(t, "")
	r.Model.Play(use("exec", `{ "command" : "echo '<é>'" }`), reply{Text: "fine"})
	r.Say("one")
	r.Restart()
	r.Say("two")
	requests := r.Model.Requests()
	for i, next := range requests[1:] {
		check.Equal(t, next.Get("tools").Raw, requests[i].Get("tools").Raw, "tools")
		if before := strings.TrimSuffix(requests[i].Get("messages").Raw, "]"); !strings.HasPrefix(next.Get("messages").Raw, before) {
			t.Errorf("request %d changed what came before", i+2)
		}
	}
}

func TestKeyReachesNoRequestEventOrFile(t *testing.T) {
	r := start(t, "")
	r.Env["COPY_OF_KEY"] = apptest.Key
	r.Restart()
	r.Write("notes", "the key is "+apptest.Key)
	r.Write("AGENTS.md", "Use "+apptest.Key)
	r.Model.Play(
		use("exec", `{"command":"env; cat notes"}`), use("read", `{"path":"notes"}`),
		use("exec", `{"command":"cat notes; seq 5000; cat notes"}`), reply{Text: "fine"},
		reply{Status: 400, Error: "bad key " + apptest.Key}, reply{Text: "summary"})
	var seen []event.Event
	for _, text := range []string{"mine is " + apptest.Key, "fail", "/compact keep " + apptest.Key, "/model " + apptest.Key, "/queue " + apptest.Key} {
		in := apptest.Input(text)
		in.Options.System = apptest.Key
		o, events := r.Turn(in)
		seen = append(append(seen, events...), event.Event{Outcome: &o})
	}
	summary := transcript.New()
	summary.Compaction = &transcript.Compaction{Summary: apptest.Key, FirstKept: 1}
	_, err := r.App.Sessions.Import(t.Context(), api.ImportRequest{SessionKey: "imported",
		Entries: []transcript.Entry{transcript.Of(apptest.Call("exec", `{"command":"login `+apptest.Key+`"}`)), summary}})
	r.Must(err)
	text, err := json.Marshal(seen)
	r.Must(err)
	check.Omits(t, string(text), apptest.Key)
	check.Contains(t, r.Model.Requests()[2].Results()[1], "the key is [secret hidden]")
	for _, req := range r.Model.Requests() {
		check.Omits(t, string(req.Body), apptest.Key)
		check.Omits(t, string(req.Body), "COPY_OF_KEY")
	}
	r.Must(filepath.WalkDir(r.State, func(path string, file os.DirEntry, err error) error {
		if err != nil || !file.Type().IsRegular() || file.Name() == "base.json" {
			return err
		}
		content, err := os.ReadFile(path)
		check.Equal(t, bytes.Contains(content, []byte(apptest.Key)), false, fmt.Sprint("the key is in ", file.Name()))
		return err
	}))
}

func TestNoEventShowsASecret(t *testing.T) {
	r := apptest.New(t, apptest.Setup{})
	write := fakemodel.Call{Name: "write", Args: `{"path": "a", "content": "` + apptest.Key + `"}`}
	r.Model.Play(fakemodel.Reply{Calls: []fakemodel.Call{write}}, fakemodel.Reply{Thinking: apptest.Key, Text: "it is " + apptest.Key + ", not sk-"})
	_, events := r.Turn(apptest.Input("what is the key?"))
	shown := map[event.Kind]string{}
	for _, e := range events {
		if shown[e.Kind] += e.Text; e.Call != nil {
			shown[e.Kind] += string(e.Call.Arguments)
		}
	}
	check.Equal(t, shown[event.Text], "it is [secret hidden], not sk-", "text")
	for _, kind := range []event.Kind{event.Thinking, event.ToolStart, event.ToolResult} {
		check.Contains(t, shown[kind], "[secret hidden]")
	}
	check.Equal(t, r.Read("a"), "[secret hidden]", "the file")
}

func TestASecretInTheModelsWordsIsNotStored(t *testing.T) {
	r := apptest.New(t, apptest.Setup{})
	r.Model.Play(fakemodel.Reply{Text: "it is " + apptest.Key})
	reply, stored := r.Say("what is the key?").Reply, r.Entries(apptest.Main)[1].Message.Text()
	if want := "it is [secret hidden]"; reply != want || stored != want {
		t.Errorf("replied %q, and stored %q", reply, stored)
	}
}
