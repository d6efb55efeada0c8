package web_test

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"testing"
	"time"

	"chela/internal/app/hub"
	"chela/internal/app/schedule"
	"chela/internal/chat/channel"
	"chela/internal/chat/channeltest"
	"chela/internal/chat/telegram"
	"chela/internal/chat/telegram/telegramtest"
	"chela/internal/core/llm"
	"chela/internal/core/work"
	"chela/internal/testkit/apptest"
	"chela/internal/testkit/check"
	"chela/internal/testkit/fakemodel"
	"chela/internal/tools/cron"
	"chela/web/webtest"
)

// markup would run a script, and so fail the test, if a page took it for anything but text.
const markup = `<img src=x onerror=alert(1)>`

// beside runs a service of the gateway's until the test ends.
func beside(t *testing.T, service func(context.Context)) {
	var running sync.WaitGroup
	running.Go(func() { service(t.Context()) })
	t.Cleanup(running.Wait)
}

func TestThePagesThatReportShowWhatHappenedAsText(t *testing.T) {
	r := webtest.Start(t, apptest.Setup{Config: `tools: {deny: ["web_fetch"]}, mcp: {servers: {calendar: {command: "no-such-program"}}},
		agents: {defaults: {model: {fallbacks: ["claude/b"]}}}`})
	page := r.Visit("#/runs")
	for _, empty := range [][2]string{{"runs", "No runs yet"}, {"usage", "Nothing used yet"}, {"cron", "No jobs yet"}, {"channels", "No chat app"}, {"memory", "No notes yet"}} {
		page.Go("#/" + empty[0])
		page.See("text=" + empty[1])
		page.Look(empty[0] + "-empty")
	}

	r.Write("MEMORY.md", "# About Ada\n\n- Her **passport** expires in May. "+markup+"\n- Prefers trains.\n")
	r.Write("memory/2030-01-02.md", "Booked the ferry.\n")
	r.Write("skills/boat/SKILL.md", "---\nname: boat\ndescription: Sail "+markup+"\nmetadata: {openclaw: {requires: {bins: [no-such-program]}}}\n---\nSail.")
	r.Model.Script(func(req fakemodel.Request) fakemodel.Reply {
		switch {
		case req.Model == "a":
			return fakemodel.Reply{Status: 401, Error: "the key has expired " + markup}
		case len(req.Results()) == 0:
			return fakemodel.Reply{Calls: []fakemodel.Call{{Name: "read", Args: `{"path":"MEMORY.md"}`}}}
		}
		return fakemodel.Reply{Text: "In May.", Usage: &llm.Usage{Input: 1000, CacheRead: 3000, Output: 50}}
	})
	r.Say("When does my passport expire? " + markup)

	page.Go("#/runs")
	page.Click("table >> text=When does my passport expire? " + markup)
	page.See(".timeline summary:has-text('fake/a'):has-text('failed'):has-text('onerror')")
	page.See(".timeline summary:has-text('claude/b'):has-text('fallback')")
	page.See(".timeline summary:has-text('read')")
	page.See("text=Tool schemas")
	page.Look("run")
	page.Press("Show the request as it was sent")
	page.See("dialog >> text=onerror")

	page.Go("#/usage")
	page.See(".ranking >> text=claude/b")
	page.Look("usage")

	page.Go("#/skills")
	page.Click("section:has-text('Not loaded') >> summary:has-text('boat')")
	page.See("text=Sail " + markup)
	page.Look("skills")

	page.Go("#/memory")
	page.See("text=Prefers trains")
	page.Look("memory")
	page.Fill("role=searchbox", "ferry on 2 January 2030")
	page.Key("Enter")
	page.See("text=Date in your search: 2030-01-02")
	page.See("text=line 1 · 2030-01-02")
	page.Look("memory-search")
	page.Click("role=link[name='memory/2030-01-02.md']")
	page.See("pre mark:has-text('Booked the ferry')")

	page.Go("#/tools")
	page.See("section:has-text('Removed') >> summary:has-text('web_fetch'):has-text('tools.deny')")
	page.Look("tools")
	page.Go("#/tools?tab=mcp")
	page.See("li:has-text('calendar'):has-text('no-such-program')")
	page.Go("#/tools?tab=sandbox")
	page.Fill("role=textbox[name='Program to allow']", "git")
	page.Key("Enter")
	page.See("role=button[name='Remove git']")
	page.Look("sandbox")
	page.Press("Remove git")
	page.Gone("role=button[name='Remove git']")
}

func TestAJobIsAddedRunChangedAndRemoved(t *testing.T) {
	r := webtest.Start(t, apptest.Setup{})
	beside(t, func(ctx context.Context) { schedule.Run(ctx, r.App.Services, r.DB, slog.New(slog.DiscardHandler)) })
	stored := func() cron.Job {
		listing, err := r.App.Jobs.List(t.Context(), cron.Query{IncludeDisabled: true})
		r.Must(err)
		return listing.Jobs[0]
	}
	page := r.Visit("#/cron")
	page.Press("New job")
	page.Fill("role=textbox[name='Message']", "Sum up the news")
	page.Fill("role=textbox[name='Name']", "News")
	page.Click("role=radio[name='Cron']")
	page.Fill("role=textbox[name='Expression']", "at dawn")
	page.Key("Enter")
	page.See("role=alert >> text=is not a cron expression")
	page.Fill("role=textbox[name='Expression']", "30 7 * * 1-5")
	page.Key("Enter")
	page.See("text=Weekdays at 07:30")

	page.Press("Run News now")
	page.See("table >> text=pong")
	_, err := r.App.Jobs.Update(t.Context(), cron.Query{ID: stored().ID, Patch: cron.Fields{"payload": cron.Fields{"thinking": "high"}}})
	r.Must(err)
	page.Look("cron")
	page.Do(`await page.setViewportSize({width: 390, height: 800})`)
	page.See("table >> text=Not delivered >> visible=true")
	page.Press("Edit News")
	page.Fill("role=textbox[name='Message']", "Sum up the weather")
	page.Look("cron-form")
	page.Press("Save")
	page.See("li >> text=Sum up the weather")
	page.Click("role=switch")
	page.See("role=switch[checked=false]")
	if job := stored(); job.Enabled || job.Schedule.Expr != "30 7 * * 1-5" || job.Payload.Thinking != "high" || job.Text() != "Sum up the weather" {
		t.Errorf("the job is now %+v", job)
	}

	page.Press("Remove News")
	page.Press("Remove")
	page.See("text=No jobs yet")
}

func TestAStrangerIsLetInAndAFailedMessageSentAgain(t *testing.T) {
	platform := telegramtest.New(t, 7000001, 1)
	r := webtest.Start(t, apptest.Setup{Config: fmt.Sprintf(`channels: {telegram: {botToken: %q, apiRoot: %q}}`, platform.Account().Credentials["botToken"], platform.URL)})
	beside(t, hub.New(r.App.Services, r.DB, map[string]channel.Factory{"telegram": telegram.New}, slog.New(slog.DiscardHandler)).Run)
	page := r.Visit("#/channels")
	platform.PostAs(4242, channeltest.Incoming{Text: "hello"})
	page.Press("Approve")
	page.Click("role=radio[name=/As a guest/]")
	page.Look("channels-approve")
	page.Press("Let in")
	page.See("li:has-text('4242'):has-text('Guest')")

	chat := work.Route{Channel: "telegram", To: "4242"}
	// The code and the welcome go first, since either would take the fault.
	for end := time.Now().Add(time.Minute); len(platform.Screen(chat)) < 2 && time.Now().Before(end); {
		time.Sleep(5 * time.Millisecond)
	}
	platform.FailSend(channeltest.Forbidden)
	_, err := r.App.Chats.SendMessage(t.Context(), work.Outgoing{Route: chat, Text: "The ferry leaves at six"})
	r.Must(err)
	page.Reload()
	page.See("li:has-text('The ferry leaves at six')")
	page.Look("channels")
	page.Press("Retry")
	page.See("text=The message was delivered")
	check.Contains(t, fmt.Sprint(platform.Screen(chat)), "The ferry leaves at six")

	page.Press("Revoke")
	page.Click("dialog >> text=Revoke")
	page.See("text=Nobody has asked to be let in")
}
