package app_test

import (
	"errors"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"chela/internal/api"
	"chela/internal/base/errs"
	"chela/internal/core/llm"
	"chela/internal/core/work"
	"chela/internal/testkit/apptest"
	"chela/internal/testkit/check"
)

func TestSettingCommands(t *testing.T) {
	r := start(t, "")
	for _, step := range [][2]string{
		{"/model", "Model: fake/a"}, {"/MODEL: claude/b", "Model: claude/b"}, {"/model nobody/x", "nobody"},
		{"/think", "the model's default"}, {"/t high", "Thinking: high"}, {"/think hard", "unknown thinking level"},
		{"/queue", "Queue: steer"}, {"/queue Collect", "Queue: collect"}, {"/queue later", "unknown queue mode"},
		{"/compact", "nothing to compact"}, {"/stop", "Nothing was running"}, {"/new", "Started a new conversation."},
		{"/etc/passwd is what?", "pong"},
		{"/status", "(idle)\nModel: claude/b\nContext: "}, {"/status", "Thinking: high\nQueue: collect, 0 waiting"},
		{"/usage", "11 out"}, {"/model default", "Model: fake/a"}, {"/queue reset", "Queue: steer"}, {"/new fake/c", "with fake/c"},
	} {
		o := r.Say(step[0])
		check.Contains(t, o.Reply+o.Error, step[1])
	}
	check.Equal(t, modelsAsked(r), "b", "models")
	check.Equal(t, r.Model.LastRequest().Get("thinking.type").Exists(), true, "thinking")
}

func TestGuestMayOnlyAskForHelp(t *testing.T) {
	r := start(t, "")
	for name := range strings.FieldsSeq("new reset stop compact model think queue status usage help") {
		in := apptest.Input("/" + name)
		in.From.Owner = false
		if o := r.Wait(r.Send(in)); name == "help" {
			check.Contains(t, o.Reply, "/help")
			check.Contains(t, r.Say("/help").Reply, "/new", "/stop", "/compact")
		} else {
			check.Contains(t, o.Error, "only the owner")
		}
	}
}

func TestNewStartsAfreshAndKeepsTheOldTranscript(t *testing.T) {
	r := start(t, `session: {resetTriggers: ["!fresh"]}`)
	old := r.Say("old words")
	for _, command := range []string{"/new", "/reset", "!Fresh"} {
		replied(t, r.Say(command+" hello there"), "pong")
		check.Equal(t, len(r.Model.LastRequest().Messages), 1, "messages")
		check.Omits(t, r.Model.LastRequest().Said(), command)
	}
	entries, err := r.App.Sessions.Entries(t.Context(), api.EntriesRequest{SessionID: old.SessionID, From: 1, To: 100})
	r.Must(err)
	check.Equal(t, len(entries), 2, "old entries")
}

func TestCommandThatIsSentTwiceRunsOnce(t *testing.T) {
	r := start(t, "")
	in := apptest.Input("/new hello there")
	in.ID = "twin"
	var senders sync.WaitGroup
	for range 8 {
		senders.Go(func() {
			if _, err := r.App.Turns.Send(t.Context(), in); err != nil {
				t.Error(err)
			}
		})
	}
	senders.Wait()
	replied(t, r.Wait("twin"), "pong")
	check.Equal(t, len(r.Entries(apptest.Main)), 2, "entries")
}

func TestStopEndsAHungCommandAndItsChildren(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs a POSIX shell")
	}
	r := start(t, "")
	r.Model.Play(use("exec", `{"command":"(while :; do echo x >> beats; sleep 0.02; done) & wait"}`), reply{Text: "fine"})
	id := r.Send(apptest.Input("hang"))
	for deadline := time.Now().Add(time.Minute); r.Read("beats") == ""; time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the command never began")
		}
	}
	waiting := r.Send(apptest.Input("and then"))
	check.Contains(t, r.Say("/status").Reply, "(working)", "1 waiting")
	replied(t, r.Say("/stop"), "Stopped, along with 1 waiting.")
	beats := r.Read("beats")
	failed(t, r.Wait(id), work.CauseStopped)
	failed(t, r.Wait(waiting), work.CauseStopped)
	replied(t, r.Say("next"), "fine")
	time.Sleep(100 * time.Millisecond)
	check.Equal(t, r.Read("beats"), beats, "beats after the stop")
}

func TestBadInputIsRefusedBeforeItIsStored(t *testing.T) {
	r := start(t, "")
	for want, spoil := range map[string]func(*work.Input){
		"empty":           func(in *work.Input) { in.Message = llm.UserText(" \n") },
		"idempotency key": func(in *work.Input) { in.ID = "a\x00" },
		"session key":     func(in *work.Input) { in.SessionKey = strings.Repeat("x", 600) },
		"nobody":          func(in *work.Input) { in.SessionKey = "agent:nobody:main" },
		"nowhere":         func(in *work.Input) { in.Options.Model = "nowhere/x" },
		"thinking":        func(in *work.Input) { in.Options.Thinking = "hard" },
		"lane":            func(in *work.Input) { in.Lane = "fast" },
		"queue mode":      func(in *work.Input) { in.Mode = "later" },
	} {
		in := apptest.Input("hi")
		spoil(&in)
		_, err := r.App.Turns.Send(t.Context(), in)
		check.Equal(t, errors.Is(err, errs.ErrInvalid), true, want+" is invalid")
		check.Contains(t, err, want)
	}
	status, err := r.App.Reports.Status(t.Context(), struct{}{})
	r.Must(err)
	check.Equal(t, status.Sessions, 0, "sessions")
}
