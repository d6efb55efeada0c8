package web_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"chela/internal/app"
	"chela/internal/base/clock"
	"chela/internal/core/llm"
	"chela/internal/testkit/apptest"
	"chela/web/webtest"
)

const longSession = 5000

// BenchmarkOpenLongSession times how long it takes until the last of 5,000 messages has been painted. ms/open counts
// from a click in the running app, and ms/first-load from the request for the page in a new profile with an empty cache.
func BenchmarkOpenLongSession(b *testing.B) {
	r := webtest.Start(b, apptest.Setup{})
	fill(r, "main", longSession)
	const untilPainted = `return page.evaluate(([last, link]) => new Promise((resolve) => {
		const began = link ? performance.now() : 0;
		if (link) document.querySelector(link).click();
		const look = () => document.querySelector('[data-seq="' + last + '"]') ? setTimeout(() => resolve(performance.now() - began)) : requestAnimationFrame(look);
		requestAnimationFrame(look);
	}), args)`
	var firstLoad, open float64
	for b.Loop() {
		page := r.Visit("#/chat/" + apptest.Main)
		firstLoad += page.Do(untilPainted, longSession).Float()
		page.Go("#/sessions")
		page.See(".session")
		open += page.Do(untilPainted, longSession, ".session > a").Float()
		page.Do(`await page.context().close()`)
	}
	b.ReportMetric(open/float64(b.N), "ms/open")
	b.ReportMetric(firstLoad/float64(b.N), "ms/first-load")
}

// endlessReply is a model that writes Markdown at a hundred words a second until it is stopped.
type endlessReply struct{}

func (endlessReply) Stream(ctx context.Context, _ llm.Request, onDelta func(llm.Delta)) (llm.Message, error) {
	words := strings.SplitAfter(fixReply+"\n\n", " ")
	for i := 0; clock.Sleep(ctx, 10*time.Millisecond); i++ {
		onDelta(llm.Delta{Text: words[i%len(words)]})
	}
	return llm.Message{}, context.Cause(ctx)
}

// BenchmarkScrollWhileStreaming scrolls up through a session of 5,000 messages and back to its end, at 100 pixels a
// frame, while a reply streams. It reports the time between frames, which is 16.7 ms if none is missed.
func BenchmarkScrollWhileStreaming(b *testing.B) {
	r := webtest.Start(b, apptest.Setup{Window: 2_000_000, App: app.Options{Provider: endlessReply{}}})
	fill(r, "main", longSession)
	page := r.Visit("#/chat")
	var frames []float64
	for b.Loop() {
		say(page, "Go on and on")
		page.See(".draft >> text=Two things")
		for _, ms := range page.Do(`return page.getByRole("log").evaluate(async (log) => {
				const frames = [];
				await new Promise(requestAnimationFrame);
				for (let i = 0, last = performance.now(); i < 1000; i++) {
					log.scrollTop += i < 500 ? -100 : 100;
					await new Promise(requestAnimationFrame);
					frames.push(-last + (last = performance.now()));
				}
				return frames;
			})`).Array() {
			frames = append(frames, ms.Float())
		}
		page.Press("Stop")
		page.Gone(`role=button[name="Stop"]`)
	}
	slices.Sort(frames)
	b.ReportMetric(frames[len(frames)/2], "ms/median-frame")
	b.ReportMetric(frames[len(frames)*99/100], "ms/p99-frame")
	b.ReportMetric(frames[len(frames)-1], "ms/longest-frame")
}
