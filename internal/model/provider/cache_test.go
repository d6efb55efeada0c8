package provider

import (
	"strings"
	"testing"

	"chela/internal/core/llm"
	"chela/internal/testkit/fakemodel"
)

func TestRetentionIsAskedForInEachProvidersWay(t *testing.T) {
	long := llm.Compat{SupportsLongCacheRetention: new(true)}
	for _, row := range []struct {
		api            string
		compat         llm.Compat
		retention      llm.CacheRetention
		marked, hourly bool
		daily          bool
	}{
		{api: fakemodel.Anthropic, marked: true},
		{api: fakemodel.Anthropic, retention: llm.CacheLong, marked: true, hourly: true},
		{api: fakemodel.Anthropic, retention: llm.CacheLong, compat: llm.Compat{SupportsLongCacheRetention: new(false)}, marked: true},
		{api: fakemodel.Anthropic, retention: llm.CacheNone},
		{api: fakemodel.OpenAI, retention: llm.CacheLong, compat: llm.Compat{CacheControlFormat: "anthropic"}, marked: true, hourly: true},
		{api: fakemodel.OpenAI, retention: llm.CacheLong},
		{api: fakemodel.OpenAI, retention: llm.CacheLong, compat: long, daily: true},
		{api: fakemodel.Responses, retention: llm.CacheLong, compat: long, daily: true},
		{api: fakemodel.Responses, compat: long},
	} {
		r := newRig(t, row.api)
		r.req.Model.Compat, r.req.Cache = row.compat, row.retention
		body, err := Encode(r.req)
		if err != nil {
			t.Fatal(err)
		}
		count := func(part string) int { return strings.Count(string(body), part) }
		markers, hourly := count(`"cache_control"`), count(`"ttl":"1h"`)
		r.equal(string(body), []bool{markers > 0, hourly > 0 && hourly == markers, count(`"prompt_cache_retention":"24h"`) == 1}, []bool{row.marked, row.hourly, row.daily})
	}
}

func TestTheLongCacheIsPricedApart(t *testing.T) {
	for retention, want := range map[llm.CacheRetention]float64{llm.CacheShort: 0.375, llm.CacheLong: 0.6} {
		r := newRig(t, fakemodel.Anthropic)
		r.req.Model.Price, r.req.Cache = llm.Price{Input: 3, CacheWrite: 3.75}, retention
		r.equal("the price", r.step(fakemodel.Reply{Text: "ok", Usage: &llm.Usage{CacheWrite: 100_000}}).Usage.Cost.CacheWrite, want)
	}
}

func TestThePromptIsCachedForLongerThanTheMessages(t *testing.T) {
	for _, api := range []string{fakemodel.Anthropic, fakemodel.OpenAI} {
		for retention, short := range map[llm.CacheRetention]int{llm.CachePrompt: 0, llm.CacheMixed: 1} {
			r := newRig(t, api)
			r.req.Model.Compat, r.req.Cache = llm.Compat{CacheControlFormat: "anthropic"}, retention
			r.req.System, r.req.Messages = "the prompt", []llm.Message{llm.UserText("the message")}
			r.step(fakemodel.Reply{Text: "ok"})
			r.req.Messages = r.req.Messages[:1]
			body, err := Encode(r.req)
			if err != nil {
				t.Fatal(err)
			}
			before, after, _ := strings.Cut(string(body), "the message")
			r.equal(string(body), []any{strings.Contains(before, `"ttl":"1h"`), strings.Contains(after, `"ttl"`), strings.Count(after, `"cache_control"`)}, []any{true, false, short})
		}
	}
}
