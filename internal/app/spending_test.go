package app_test

import (
	"testing"

	"chela/internal/api"
	"chela/internal/core/llm"
	"chela/internal/core/work"
	"chela/internal/testkit/apptest"
	"chela/internal/testkit/check"
	"chela/internal/testkit/fakemodel"
)

func TestAModelWithNoKnownPriceMeetsTheDollarCeiling(t *testing.T) {
	r := start(t, "")
	r.App.Reconfigure(r.Config(`agents: {defaults: {model: {primary: "hosted/new"}}}, models: {providers: {hosted: {baseUrl: "` + r.Model.URL +
		`/v1", apiKey: "` + apptest.Key + `", models: [{id: "new", contextWindow: 200000}]}}}`))
	r.Model.Script(func(fakemodel.Request) reply {
		return reply{Text: "hi", Usage: &llm.Usage{Input: 100, Output: 900_000}}
	})
	in := apptest.Input("go")
	in.Lane = work.Background
	replied(t, r.Wait(r.Send(in)), "hi")
	failed(t, r.Wait(r.Send(in)), work.CauseLimit, "unattendedPerDay.usd", "hosted/new has no known price")
	report, err := r.App.Reports.Usage(t.Context(), api.UsageRequest{Days: 1})
	r.Must(err)
	check.Equal(t, report.Total.Cost, 0.0, "the cost that is shown")
	check.Equal(t, report.UnpricedTokens, 900_100, "unpriced tokens")
}

func TestAReplyThatBreaksOffIsCounted(t *testing.T) {
	overBothAPIs(t, func(r *apptest.Rig) {
		r.Model.Play(reply{Text: "a long answer that never ends", Cut: true}, reply{Text: "whole", Usage: &llm.Usage{Input: 10, Output: 1}})
		replied(r, r.Say("hello"), "whole")
		report, err := r.App.Reports.Usage(r.Context(), api.UsageRequest{Days: 1})
		r.Must(err)
		session, err := r.App.Sessions.Get(t.Context(), apptest.Main)
		r.Must(err)
		check.Equal(r, report.Total.Calls, 2, "calls")
		if report.Total.Tokens < 100 || session.InputTokens+session.OutputTokens != report.Total.Tokens {
			r.Errorf("the day has %d tokens, and the session %d and %d", report.Total.Tokens, session.InputTokens, session.OutputTokens)
		}
	})
}
