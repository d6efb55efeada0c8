package app_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"chela/internal/api"
	"chela/internal/app"
	"chela/internal/core/llm"
	"chela/internal/core/work"
	"chela/internal/testkit/apptest"
	"chela/internal/testkit/check"
	"chela/internal/testkit/fakemodel"
)

// byModel answers with the reply for the request's model, or else with the model's name.
func byModel(replies map[string]reply) func(fakemodel.Request) reply {
	return func(req fakemodel.Request) reply {
		if r, ok := replies[req.Model]; ok {
			return r
		}
		return reply{Text: "from " + req.Model}
	}
}

func TestBrokenStreamIsAFailedAttempt(t *testing.T) {
	r := start(t, "")
	const partial = "the first half of an answer that never ends"
	broken := map[string]reply{
		"empty": {Raw: " "},
		"eof":   {Raw: `data: {"choices":[{"delta":{"content":"` + partial + `"}}]}` + "\n\n"},
		"cut":   {Text: partial, Cut: true},
		"error": {Text: partial, Error: "overloaded"},
	}
	r.Model.Script(func(req fakemodel.Request) reply {
		words := strings.Fields(req.Fresh())
		return broken[words[len(words)-1]]
	})
	feed := r.App.Events.Subscribe("agent:main:eof")
	for name := range broken { // together, since each waits before its retry
		in := apptest.Input(name)
		in.ID, in.SessionKey = name, name
		r.Send(in)
	}
	for name := range broken {
		o := r.Wait(name)
		failed(t, o, work.CauseModel, "fake/a")
		check.Equal(t, len(o.Failures), 2, name+": attempts")
		check.Equal(t, len(r.Entries("agent:main:"+name)), 1, name+": entries")
	}
	events, err := feed.Take()
	r.Must(err)
	check.Contains(t, events, partial)
	check.Equal(t, onScreen(events), "", "left on the screen")
}

func TestStallEndsInAFallback(t *testing.T) {
	r := start(t, withFallback+`, models: {providers: {fake: {idleTimeoutSeconds: 1}}}`)
	r.Model.Play(failure(503, "busy"), reply{Text: "a slow answer that stops half way", Stall: true}, reply{Text: "from b"})
	o, events := r.Turn(apptest.Input("hi"))
	replied(t, o, "from b")
	check.Equal(t, onScreen(events), "from b", "shown")
	check.Equal(t, modelsAsked(r), "aab", "models")
	r.Must(r.Model.AwaitDisconnects(t.Context(), 1))
}

func TestFallbackOnTheSameKeyIsTried(t *testing.T) {
	t.Parallel()
	for status, want := range map[int]string{429: "aab", 404: "ab", 401: "a"} {
		t.Run(fmt.Sprint(status), func(t *testing.T) {
			r := start(t, withFallback)
			r.Model.Script(byModel(map[string]reply{"a": failure(status, "")}))
			o := r.Say("hi")
			check.Equal(t, modelsAsked(r), want, "models")
			check.Equal(t, o.FallbackUsed, status != 401, "fallback used")
		})
	}
}

func TestCooldownOutlivesARestartAndThenThePrimaryIsBack(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		asked, down := "", true
		model := apptest.Provider(func(_ context.Context, req llm.Request) (llm.Message, error) {
			if asked += req.Model.ID; down && req.Model.ID != "c" {
				return llm.Message{}, &llm.Error{Kind: llm.RateLimit}
			}
			return apptest.Text("from " + req.Model.ID), nil
		})
		r := apptest.New(t, apptest.Setup{App: app.Options{Provider: model},
			Config: `agents: {defaults: {model: {fallbacks: ["fake/b", "fake/c"]}}}, models: {providers: {fake: {apiKeys: ["second-key-0123"]}}}`})
		job := apptest.Input("job")
		job.Lane = work.Background
		first := r.Wait(r.Send(job))
		r.Restart()
		second := r.Say("hi")
		replied(t, second, "from c")
		check.Equal(t, []int{len(first.Notices), len(second.Notices)}, []int{1, 0}, "notices")
		status, err := r.App.Reports.Status(t.Context(), struct{}{})
		r.Must(err)
		check.Equal(t, len(status.Cooldowns), 4, "cooldowns")
		down = false
		time.Sleep(time.Minute)
		replied(t, r.Say("hi"), "from a")
		check.Equal(t, asked, "aaaabbbbc"+"c"+"a", "models")
	})
}

func TestTalkOfTokensStartsNoCompactionAndEachCauseIsGiven(t *testing.T) {
	r := start(t, `agents: {defaults: {model: {fallbacks: ["fake/b", "claude/c"]}}}`)
	r.Say("some history")
	r.Model.Script(byModel(map[string]reply{
		"a": failure(429, "Rate limit reached on tokens per min: Limit 30000, Used 29000, Requested 2000"),
		"b": {Status: 402, Error: "This request requires more credits, or fewer max_tokens"},
		"c": failure(402, "Usage limit reached for this 5 hour window; try again later"),
	}))
	o := r.Say("hi")
	failed(t, o, work.CauseModel, "fake/a: rate limited", "fake/b: a billing problem", "claude/c: rate limited")
	check.Equal(t, modelsAsked(r), "a"+"aabcc", "models")
}

func TestFallbackGoesOnFromTheStoredResults(t *testing.T) {
	r := start(t, `agents: {defaults: {model: {fallbacks: ["claude/b"]}}}`)
	r.Model.Play(mark(), failure(500, ""), failure(500, ""), reply{Text: "done"})
	replied(t, r.Say("do it"), "done")
	check.Equal(t, r.Read("marks"), "ran\n", "marks")
	check.Equal(t, len(r.Model.LastRequest().Messages), 3, "the fallback's messages")
	check.Equal(t, len(r.Entries(apptest.Main)), 4, "entries")
}

func TestRefusalEndsTheRunAndNotTheSession(t *testing.T) {
	r := start(t, withFallback)
	r.Model.Play(reply{Finish: fakemodel.Refusal}, reply{Text: "fine"})
	failed(t, r.Say("something forbidden"), work.CauseModel, "declined")
	replied(t, r.Say("something else"), "fine")
	check.Equal(t, modelsAsked(r), "aa", "models")
	check.Omits(t, r.Model.LastRequest().Said(), "forbidden")
}

func TestSpendingCeilings(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		spending   string
		lane       work.Lane
		key        string // of the ceiling that is met
		calls, day int    // in one run, and in two
	}{
		{``, work.Chat, "maxModelCalls", 4, 8},
		{``, work.Background, "unattendedPerDay.tokens", 2, 2},
		{`unattendedPerDay: {tokens: 0}`, work.Nested, "unattendedPerDay.usd", 2, 2},
		{`unattendedPerDay: {tokens: 0, usd: 0}`, work.Background, "maxModelCalls", 4, 8},
		{`perRun: {tokens: 1}`, work.Chat, "perRun.tokens", 1, 2},
		{`perRun: {usd: 15}`, work.Chat, "perRun.usd", 2, 4},
		{`perDay: {usd: 25}`, work.Chat, "perDay.usd", 3, 3},
	} {
		synctest.Test(t, func(t *testing.T) {
			calls := 0
			model := apptest.Provider(func(context.Context, llm.Request) (llm.Message, error) {
				calls++
				m := apptest.Call("glob", fmt.Sprintf(`{"pattern":"%d"}`, calls))
				m.Usage = llm.Usage{Input: 5000, Output: 10_000_000} // ten dollars
				return m, nil
			})
			r := apptest.New(t, apptest.Setup{App: app.Options{Provider: model}, Config: `agents: {defaults: {maxModelCalls: 4}}, spending: {` + c.spending + `}`})
			in := apptest.Input("go")
			in.Lane = c.lane
			for _, want := range []int{c.calls, c.day, c.day + c.calls} {
				failed(t, r.Wait(r.Send(in)), work.CauseLimit, c.key)
				check.Equal(t, calls, want, c.spending+": calls")
				_, err := r.App.Sessions.Change(t.Context(), api.ChangeRequest{SessionKey: apptest.Main, Action: api.Delete}) // lifts no ceiling
				r.Must(err)
				time.Sleep(13 * time.Hour)
			}
		})
	}
}
