package attempt_test

import (
	"context"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"chela/internal/api"
	"chela/internal/app"
	"chela/internal/core/llm"
	"chela/internal/core/transcript"
	"chela/internal/engine/explain"
	"chela/internal/testkit/apptest"
	"chela/internal/testkit/bill"
	"chela/internal/testkit/check"
)

// pausedChat is a conversation on a simulated clock. Its model plays the steps that are queued, and otherwise talks.
type pausedChat struct {
	*apptest.Rig
	steps        []llm.Message
	summaryFails bool
	thinksFor    time.Duration
	asked, side  []llm.Request // the conversation's requests, and those for summaries and notes
	turns        int
}

func withPauses(t *testing.T, members string, test func(c *pausedChat)) {
	synctest.Test(t, func(t *testing.T) {
		c := &pausedChat{}
		c.Rig = apptest.New(t, apptest.Setup{Config: members, App: app.Options{Provider: apptest.Provider(c.answer)}})
		c.Write("big.txt", "the top\n"+strings.Repeat("a line that takes up room\n", 600))
		test(c)
	})
}

func priced(settings string) string {
	return fmt.Sprintf(`%s, agents: {defaults: {model: {primary: %q}, %s}}`, bill.Config, bill.Model, settings)
}

func (c *pausedChat) answer(_ context.Context, req llm.Request) (llm.Message, error) {
	req.Messages = slices.Clone(req.Messages)
	if len(req.Tools) == 0 || strings.Contains(req.Messages[len(req.Messages)-1].Text(), "NO_REPLY") {
		if c.side = append(c.side, req); c.summaryFails {
			return llm.Message{}, &llm.Error{Kind: llm.Invalid, Message: "no"}
		} else if len(req.Tools) > 0 {
			return apptest.Call("write", `{"path":"MEMORY.md","content":"a saved note"}`), nil
		}
		return apptest.Text("the summary"), nil
	}
	c.asked = append(c.asked, req)
	time.Sleep(c.thinksFor)
	reply := apptest.Text(fmt.Sprintf("reply-%d-%s", c.turns, strings.Repeat(" word", 400)))
	if len(c.steps) > 0 {
		reply, c.steps = c.steps[0], c.steps[1:]
	}
	reply.Usage = llm.Usage{Input: req.EstimateTokens(), Output: 10}
	return reply, nil
}

// after takes a turn after a pause, and returns the text of the turn's last request.
func (c *pausedChat) after(pause time.Duration, steps ...llm.Message) (text string) {
	c.Helper()
	time.Sleep(pause)
	c.turns, c.steps = c.turns+1, steps
	check.Equal(c, c.Say(fmt.Sprintf("ask-%d-", c.turns)).Error, "")
	for _, m := range c.last().Messages {
		text += m.Text() + "\n"
	}
	return text
}

func (c *pausedChat) talk(turns int) {
	for range turns {
		c.after(time.Second)
	}
}

func (c *pausedChat) last() llm.Request { return c.asked[len(c.asked)-1] }

func (c *pausedChat) extendsPrevious() bool {
	before, after := c.asked[len(c.asked)-2], c.last()
	return after.System == before.System && reflect.DeepEqual(after.Messages[:len(before.Messages)], before.Messages)
}

func (c *pausedChat) explain() explain.Run {
	run, err := c.App.Reports.Explain(c.Context(), api.RunQuery{})
	c.Must(err)
	return run
}

func readBig() llm.Message { return apptest.Call("read", `{"path":"big.txt"}`) }

func TestAColdCacheLeavesStubsThatOpenAgain(t *testing.T) {
	withPauses(t, priced(`params: {cacheRetention: "short"}`), func(c *pausedChat) {
		c.after(0, readBig())
		c.after(4*time.Minute, apptest.Call("read", `{"path":"missing.txt"}`))
		check.Contains(c, c.after(4*time.Minute), "the top")
		check.Equal(c, c.extendsPrevious(), true, "a warm prefix")

		c.Write("big.txt", "changed since")
		cold := c.after(6 * time.Minute)
		check.Omits(c, cold, "the top")
		check.Contains(c, cold, "ask-1-", "reply-1-", "missing.txt", transcript.OpenResultTool)
		run := c.explain()
		check.Contains(c, run.String(), `1 old tool result left out, because the cache had expired after a pause of 6m0s`,
			`about 3888 of`, `worth $0.0146`)
		record, err := c.DB.RunRecord(c.Context(), run.RunID)
		c.Must(err)
		rebuilt, err := explain.Rebuild(c.Context(), c.DB, record, 1)
		c.Must(err)
		check.Equal(c, rebuilt.Messages, c.last().Messages)

		c.Restart()
		c.after(time.Minute)
		check.Equal(c, c.extendsPrevious(), true, "the shrunk prefix")
		check.Contains(c, c.after(time.Minute, apptest.Call(transcript.OpenResultTool, regexp.MustCompile(`\{"id":\d+\}`).FindString(cold))), "the top")
		check.Contains(c, c.after(time.Minute, apptest.Call(transcript.OpenResultTool, `{"id":1}`)), "has no result 1")
	})
}

func TestTheLastTurnKeepsItsResultsWithinASitting(t *testing.T) {
	for pause, kept := range map[time.Duration]bool{10 * time.Minute: true, 2 * time.Hour: false} {
		withPauses(t, priced(""), func(c *pausedChat) {
			c.after(0, readBig())
			check.Equal(c, strings.Contains(c.after(pause), "the top"), kept, pause)
		})
	}
}

func TestAColdCacheSummarisesAllButTheLastTenTurns(t *testing.T) {
	withPauses(t, priced("memoryInPrompt: true"), func(c *pausedChat) {
		c.talk(14)
		check.Contains(c, c.after(2*time.Hour), "ask-1-") // too little to be worth a summary
		c.talk(10)
		cold := c.after(2 * time.Hour)
		check.Contains(c, cold, "memory_search finds the original words", "the summary", "ask-16-", "reply-16-", "ask-26-")
		check.Omits(c, cold, "ask-15-", "reply-15-")
		check.Equal(c, len(c.side), 2, "one request for notes and one for the summary")
		check.Contains(c, c.side[1].Messages[0].Text(), "ask-1-", "reply-15-")
		check.Equal(c, c.side[1].Cache, llm.CacheNone)
		check.Contains(c, c.explain().String(), `30 messages summarised`, `summarising cost $0.0009`)

		// The note is in the prompt at once, and so does not break the cache at the next turn.
		check.Contains(c, c.last().System, "a saved note")
		c.after(time.Minute)
		check.Equal(c, c.extendsPrevious(), true)
		check.Equal(c, len(slices.DeleteFunc(c.Entries("agent:main:main"), func(e transcript.Entry) bool { return e.Message == nil })), 54)
	})
}

func TestAFailedSummaryCostsOnlyTheSaving(t *testing.T) {
	withPauses(t, priced(""), func(c *pausedChat) {
		c.after(0, readBig())
		c.talk(25)
		c.summaryFails = true
		cold := c.after(2 * time.Hour)
		check.Contains(c, cold, "ask-1-")
		check.Omits(c, cold, "the top")
		check.Equal(c, len(c.explain().Notices), 0)
	})
}

func TestTheProvidersSmallModelWritesTheSummary(t *testing.T) {
	const members = `models: {providers: {anthropic: {apiKey: "sk-test-0123456789"}}}, agents: {defaults: {model: {primary: "anthropic/claude-sonnet-5"}, %s}}`
	for settings, want := range map[string]string{"": "anthropic/claude-haiku-5-5", `compaction: {model: "fake/b"}`: "fake/b"} {
		withPauses(t, fmt.Sprintf(members, settings), func(c *pausedChat) { // the provider is in memory, so nothing is sent
			c.talk(25)
			check.Contains(c, c.after(2*time.Hour), "the summary")
			check.Equal(c, []string{c.side[1].Model.Ref(), c.last().Model.Ref()}, []string{want, "anthropic/claude-sonnet-5"})
		})
	}
}

func TestSettingsDecideWhatShrinks(t *testing.T) {
	for members, want := range map[string][2]bool{ // whether the result and the first turn stay
		priced(""):                                     {false, false},
		priced(`contextPruning: {mode: "off"}`):        {true, true},
		priced(`contextPruning: {mode: "cache-miss"}`): {true, true},
		priced(`contextPruning: {ttl: "3h"}`):          {true, true},
		priced(`compaction: {enabled: false}`):         {false, true},
		strings.Replace(priced(""), "compat: {", "compat: {cacheTtlSeconds: 10000, ", 1): {true, true},
	} {
		withPauses(t, members, func(c *pausedChat) {
			c.after(0, readBig())
			c.talk(25)
			cold := c.after(2 * time.Hour)
			check.Equal(c, [2]bool{strings.Contains(cold, "the top"), strings.Contains(cold, "ask-1-")}, want, members)
		})
	}
}

func TestARunThatCannotOpenAStubKeepsTheEndsOfAResult(t *testing.T) {
	withPauses(t, priced("")+`, tools: {allow: ["read"]}`, func(c *pausedChat) {
		c.after(0, readBig())
		cold := c.after(2 * time.Hour)
		check.Contains(c, cold, "the top")
		check.Omits(c, cold, transcript.OpenResultTool, strings.Repeat("a line that takes up room\n", 100))
	})
}

func TestTheRhythmChoosesTheCache(t *testing.T) {
	const quick, slow, rare = time.Minute, 20 * time.Minute, 3 * time.Hour
	for _, row := range []struct {
		members string
		pause   time.Duration
		want    llm.CacheRetention
	}{
		{priced(""), quick, llm.CacheShort}, {priced(""), slow, llm.CacheLong}, {priced(""), rare, llm.CacheShort},
		{"", slow, llm.CacheShort}, // a server that is not known to sell the long cache
		{priced(`contextPruning: {ttl: "5m"}`), slow, llm.CacheShort},
		{priced(`params: {cacheRetention: "short"}`), slow, llm.CacheShort},
		{priced(`params: {cacheRetention: "none"}, models: {"priced/m": {params: {cacheRetention: "long"}}}`), quick, llm.CacheLong},
		{strings.TrimSuffix(priced(`models: {"priced/m": {params: {cacheRetention: "long"}}}`), "}") + `, entries: {main: {params: {cacheRetention: "none"}}}}`, quick, llm.CacheNone},
	} {
		withPauses(t, row.members, func(c *pausedChat) {
			for range 5 {
				c.after(row.pause)
			}
			check.Equal(c, c.last().Cache, row.want, row.members, row.pause)
		})
	}
}

func TestALongTurnIsNoPause(t *testing.T) {
	withPauses(t, priced(""), func(c *pausedChat) {
		c.talk(2)
		c.thinksFor = 2 * time.Minute
		c.after(time.Second, readBig(), readBig(), readBig())
		check.Equal(c, c.last().Cache, llm.CacheShort)
	})
}

func TestTheLongCacheKeepsThePrefixForAnHour(t *testing.T) {
	withPauses(t, priced(`params: {cacheRetention: "long"}`), func(c *pausedChat) {
		c.after(0, readBig())
		c.talk(1)
		check.Contains(c, c.after(55*time.Minute), "the top")
		check.Omits(c, c.after(65*time.Minute), "the top")
	})
}
