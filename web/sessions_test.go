package web_test

import (
	"fmt"
	"strings"
	"testing"

	"chela/internal/api"
	"chela/internal/core/llm"
	"chela/internal/core/transcript"
	"chela/internal/testkit/apptest"
	"chela/internal/testkit/check"
	"chela/internal/testkit/fakemodel"
	"chela/web/webtest"
)

// fill stores a session whose messages are numbered from 1.
func fill(r *webtest.Rig, key string, messages int) {
	r.Helper()
	entries := make([]transcript.Entry, messages)
	for i := range entries {
		m := llm.UserText(fmt.Sprintf("Message %d.", i+1))
		if i%2 == 1 {
			m = apptest.Text(fmt.Sprintf("Message %d.\n\n%s", i+1, fixReply))
		}
		entries[i] = transcript.Of(m)
	}
	_, err := r.App.Sessions.Import(r.Context(), api.ImportRequest{SessionKey: key, Entries: entries})
	r.Must(err)
}

func TestSessionsAreFoundRenamedArchivedAndDeleted(t *testing.T) {
	r := webtest.Start(t, apptest.Setup{})
	page := r.Visit("#/sessions")
	page.See("text=No sessions yet")
	r.Model.Play(fakemodel.Reply{Text: "Take the tram to Belém, and eat the PASTÉIS while they are warm."})
	page.Press("New session")
	say(page, "Plan a day in Lisbon")
	page.See(".ending")
	r.Model.Play(fakemodel.Reply{Text: "Done."})
	r.Say("Water the plants")

	page.Go("#/sessions")
	page.See(".session >> nth=1")
	page.Look("sessions")
	page.Fill("role=searchbox", "warm pastéis")
	check.Contains(t, page.See(".excerpt"), "eat the PASTÉIS")
	page.Gone(".session >> text=Water the plants")
	page.Look("search")

	page.Press("Rename")
	page.Fill(`role=textbox[name=/^Name/]`, "Holiday")
	page.Key("Enter")
	page.See(".session >> text=Holiday")
	page.Press("Archive")
	page.See(".session >> text=Archived")
	page.Fill("role=searchbox", "")
	page.Gone(".session >> text=Holiday")
	page.Click("text=Show archived")
	page.Click(".session:has-text('Holiday') > a")
	page.Press("Bring it back")
	page.See(box)
	page.Press("Delete")
	page.Look("delete")
	page.Press("Delete for good")
	page.See("h1 >> text=Water the plants")
	page.Gone("text=Holiday")
}

func TestArchivingASessionNamesTheJobsThatItEnds(t *testing.T) {
	r := webtest.Start(t, apptest.Setup{})
	r.Model.Play(fakemodel.Reply{Calls: []fakemodel.Call{{Name: "exec", Args: `{"command": "sleep 600", "background": true}`}}}, fakemodel.Reply{Text: "Started."})
	r.Say("Serve the site")
	page := r.Visit("#/sessions")
	page.Press("Archive")
	page.See("text=That ended its background command: sleep 600")
	page.Look("ended-jobs")
}

func TestALongSessionIsReadFromItsEnd(t *testing.T) {
	r := webtest.Start(t, apptest.Setup{})
	fill(r, "long", 300)
	page := r.Visit("#/chat/long")
	page.See("text=Message 300.")
	inView := func(text string) {
		t.Helper()
		page.Do(`await page.waitForFunction((step) => { const {top} = step.getBoundingClientRect(); return top > 0 && top < innerHeight },
			await page.locator(".step", {hasText: args[0]}).elementHandle())`, text)
	}
	inView("Message 300.")
	check.Equal(t, page.Count(".step"), 60, "messages loaded")
	page.Do(`await page.getByRole("log").evaluate((log) => { log.scrollTop = 0 })`)
	page.See("text=Message 181.")
	inView("Message 241.")

	page.Go("#/sessions?q=message+41.")
	check.Contains(t, page.See(".excerpt"), "Message 241.") // the latest that matches
	page.Go("#/chat/agent:main:long?at=41")
	inView("Message 41.")
	page.Press("Later messages")
	page.See("text=Message 100.")
	page.Press("Go to the latest message")
	inView("Message 300.")
	if shown := page.See("role=log"); strings.Contains(shown, "Message 100.") {
		t.Error("the page joins two stretches that have a gap between them")
	}
}

// BenchmarkOpenLongSession times a browser with an empty cache, from the request for the page until
// the last of 10,000 messages has been painted. On a busy machine, the page's CPU time says more.
func BenchmarkOpenLongSession(b *testing.B) {
	r := webtest.Start(b, apptest.Setup{})
	fill(r, "main", 10_000)
	var wall, cpu float64
	for b.Loop() {
		page := r.Visit("#/chat/" + apptest.Main)
		took := page.Do(`const ms = await page.evaluate(() => new Promise((resolve) => {
				const look = () => document.querySelector('[data-seq="10000"]') ? setTimeout(() => resolve(performance.now())) : requestAnimationFrame(look);
				requestAnimationFrame(look);
			}));
			const tools = await page.context().newCDPSession(page);
			await tools.send("Performance.enable");
			const {metrics} = await tools.send("Performance.getMetrics");
			await page.context().close();
			return [ms, 1000 * metrics.find(({name}) => name === "ProcessTime").value]`).Array()
		wall, cpu = wall+took[0].Float(), cpu+took[1].Float()
	}
	b.ReportMetric(wall/float64(b.N), "ms/open")
	b.ReportMetric(cpu/float64(b.N), "page-cpu-ms/open")
}
