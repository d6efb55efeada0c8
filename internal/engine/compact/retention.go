package compact

import (
	"slices"
	"time"

	"chela/internal/core/llm"
	"chela/internal/core/transcript"
)

// Pause returns the time since the model last replied, or zero if it never has.
func Pause(entries []transcript.Entry, now time.Time) time.Duration {
	for _, e := range slices.Backward(entries) {
		if e.Is(llm.Assistant) && e.Message.Model != "" {
			return max(now.Sub(e.Time), 0)
		}
	}
	return 0
}

// ChooseRetention returns the retention that would have made the conversation so far cheaper, on the assumption that
// its rhythm goes on. The long cache costs more for every token that is added, and pays only if the user often comes
// back after the short one has expired and before the long one has.
func ChooseRetention(entries []transcript.Entry, req llm.Request, now time.Time) llm.CacheRetention {
	const margin = 0.95 // a narrow lead is noise
	if req.Model.SellsLongCache() && replay(entries, req, llm.CacheLong, now) < margin*replay(entries, req, llm.CacheShort, now) {
		return llm.CacheLong
	}
	return llm.CacheShort
}

// replay prices the input of the log's requests, and of one more now, as if all had been sent with one retention.
func replay(entries []transcript.Entry, req llm.Request, retention llm.CacheRetention, now time.Time) (cost float64) {
	price := req.Model.Price
	if price.Input == 0 { // only the ratios matter, and these are the usual ones
		price = llm.Price{Input: 1, CacheRead: 0.1, CacheWrite: 1.25}
	}
	price, life := price.For(retention), req.Model.CacheLife(retention)
	var (
		talk, results = req.FixedTokens(), 0
		newResults    int // the part of results that the model has not seen yet
		cached        int
		last          time.Time
	)
	request := func(at time.Time) {
		if pause := at.Sub(last); pause > max(life, sameSitting) {
			cached, results = 0, newResults // the older results become stubs
		} else if pause > life {
			cached = 0 // the work goes on, so opening stubs again and summarising cost about what the stubs save
		}
		cost += float64(cached)*price.CacheRead + float64(talk+results-cached)*price.CacheWrite
		cached, newResults, last = talk+results, 0, at
	}
	for i, e := range entries {
		if e.Is(llm.Assistant) {
			request(e.Time)
		}
		switch tokens := size(entries[i : i+1]); {
		case !e.Stubbable():
			talk += tokens
		case e.Message.ToolName != transcript.OpenResultTool: // a reopened result is counted already
			results, newResults = results+tokens, newResults+tokens
		}
	}
	request(now)
	return cost
}
