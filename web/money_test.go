package web_test

import (
	"context"
	"log/slog"
	"testing"

	"chela/internal/app/schedule"
	"chela/internal/core/llm"
	"chela/internal/testkit/apptest"
	"chela/internal/testkit/fakemodel"
	"chela/internal/tools/cron"
	"chela/web/webtest"
)

func TestCostsAreShownAndAJobGetsAGate(t *testing.T) {
	r := webtest.Start(t, apptest.Setup{Config: `agents: {defaults: {model: {primary: "fake/priced"}, contextPruning: {ttl: "1h"}}}, models: {providers: {fake: {
		models: [{id: "priced", cost: {input: 3, output: 15, cacheRead: 0.3, cacheWrite: 3.75}}]}}}`})
	beside(t, func(ctx context.Context) { schedule.Run(ctx, r.App.Services, r.DB, slog.New(slog.DiscardHandler)) })
	r.Model.Script(func(fakemodel.Request) fakemodel.Reply {
		return fakemodel.Reply{Text: "Hello.", Usage: &llm.Usage{Input: 4000, Output: 100}}
	})
	r.Say("Hello")
	page := r.Visit("#/chat")
	page.See(".next-cost >> text=while the cache is warm, until")
	page.See(".next-cost >> text=then $0.016") // about 4,050 tokens written, and 100 out
	page.Look("next-cost")
	page.Go("#/usage")
	page.See("section:has-text('This month') >> text=A forecast needs 3 whole days")
	page.See("section:has-text('The main chat') >> text=while the cache is warm")
	page.Look("outlook")

	page.Go("#/cron")
	page.Press("New job")
	page.Fill("role=textbox[name='Message']", "Say what is new")
	page.Fill("role=textbox[name='Name']", "Watch")
	page.Fill("role=textbox[name=/^Gate/]", "echo '<b>same</b>'")
	page.See("role=combobox[name=/Run the job on/]")
	page.Look("gate-form")
	page.Press("Add the job")
	page.See("li >> text=echo '<b>same</b>'")
	page.Press("Run Watch now")
	page.See("table >> text=Hello.")
	page.Press("Run Watch now")
	page.See("tr:has-text('Skipped'):has-text('has not changed')")
	page.Look("gate-history")

	page.Press("Edit Watch")
	page.Fill("role=textbox[name=/^Gate/]", "")
	page.Press("Save")
	page.Gone("text=Only if")
	if listing, err := r.App.Jobs.List(t.Context(), cron.Query{}); err != nil || listing.Jobs[0].Gate.Command != "" {
		t.Errorf("%+v, %v", listing, err)
	}
}
