package compact

import (
	"context"
	"errors"
	"slices"
	"time"

	"chela/internal/config"
	"chela/internal/core/llm"
	"chela/internal/core/transcript"
	"chela/internal/core/work"
)

const (
	// keptTurns is how many turns stay word for word, so that "as I said a moment ago" still works.
	keptTurns = 10
	// After a pause shorter than this, the user is probably still at the same task, and the last turn keeps its results.
	sameSitting = time.Hour
	// cutResultBytes is what a result is cut to in a run that has no tool with which to open a stub.
	cutResultBytes = 2000
	// Smaller savings than these are not worth the lost detail, or the price of a summary and the wait for it.
	minStubSavings    = 500
	minSummarySavings = 4000
	// shrunkSummaryTokens is the length of a summary, unless the one before was longer.
	shrunkSummaryTokens = 1500
)

// Miss describes a turn whose first request the provider cannot answer from its cache.
type Miss struct {
	Pause time.Duration // since the model last replied
	// Expired is set if the pause was the cause. Otherwise the prompt, the tools or the model have changed.
	Expired bool
	// CanOpen is set if the run has the tool that opens a stub.
	CanOpen bool
}

// shrinkPlan is what Shrink does to a log.
type shrinkPlan struct {
	trims []transcript.Entry // the trim of old results, or nothing
	// results counts the tool results that the trim shortens for the first time.
	results int
	cut     int // the live entries before this index are summarised; 0 for no summary
	// before and after are the estimated sizes of the history.
	before, after int
	summaryTokens int
}

// Shrink makes the history smaller: long tool results of earlier turns become stubs, and old conversation becomes a
// summary. That changes what earlier requests held, so it is only for a moment when the cache is lost anyway. It returns
// nil if there is too little to gain. If no model gives a summary, the conversation stays as it is.
func (c *Compactor) Shrink(ctx context.Context, writers Writers, req llm.Request, miss Miss) (*work.Shrunk, error) {
	p := planShrink(c.Log.Entries(), c.RunID, c.Settings, miss)
	if len(p.trims) == 0 && p.cut == 0 {
		return nil, nil
	}
	req.Messages = c.Log.Messages()
	b := c.measure(req)
	done := &work.Shrunk{Pause: miss.Pause, Expired: miss.Expired, Results: p.results, TokensBefore: b.scaled(b.fixed + p.before)}
	if len(p.trims) > 0 {
		if err := c.Log.Add(ctx, p.trims...); err != nil {
			return nil, err
		}
	}
	if p.cut > 0 {
		_, live := transcript.Live(c.Log.Entries())
		summary, err := c.summaryEntry(ctx, writers, b, plan{req: req, summaryTokens: p.summaryTokens}, live, p.cut)
		if err == nil {
			summary.Compaction.TokensAfter = b.scaled(b.fixed + estimate(c.Log.Entries(), summary))
			done.Messages = countFunc(live[:p.cut], isMessage)
			err = c.commit(ctx, summary)
		}
		if e, ok := errors.AsType[*work.Error](err); err != nil && (!ok || e.Cause != work.CauseModel) {
			return nil, err
		}
	}
	if done.Results+done.Messages == 0 {
		return nil, nil
	}
	done.TokensAfter = b.scaled(b.fixed + estimate(c.Log.Entries()))
	return done, nil
}

// EstimateShrunk returns the estimated tokens of a history after Shrink, how many of today's would be summarised, and
// those of the summary.
func EstimateShrunk(entries []transcript.Entry, settings config.Compaction, miss Miss) (after, summarised, summary int) {
	p := planShrink(entries, "", settings, miss)
	if p.cut > 0 {
		_, live := transcript.Live(entries)
		summarised, summary = estimate(entries, p.trims...)-keptSize(live, p.cut, p.trims), p.summaryTokens
	}
	return p.after, summarised, summary
}

func planShrink(entries []transcript.Entry, runID string, settings config.Compaction, miss Miss) shrinkPlan {
	previous, live := transcript.Live(entries)
	p := shrinkPlan{before: estimate(entries), summaryTokens: shrunkSummaryTokens}
	p.after = p.before
	earlier := live
	if i := slices.IndexFunc(live, func(e transcript.Entry) bool { return runID != "" && e.RunID == runID }); i >= 0 {
		earlier = live[:i]
	}
	turns := turnStarts(earlier)
	if len(turns) == 0 {
		return p
	}

	end := len(earlier)
	if miss.Pause < sameSitting {
		end = keepNewestResults(earlier, turns[len(turns)-1], settings.KeepRecentTokens)
	}
	trim := trimEntry(transcript.Trim{To: nextSeq(earlier[:end]), Stubs: true})
	if !miss.CanOpen {
		trim.Trim.Stubs, trim.Trim.ResultBytes = false, cutResultBytes
	}
	least := minStubSavings
	if !miss.Expired { // the earlier prefix may come back while it is cached, as when the owner and a guest take turns
		least = max(minSummarySavings, p.before/5)
	}
	if trimmed := estimate(entries, trim); p.before-trimmed >= least {
		p.trims, p.after, p.results = []transcript.Entry{trim}, trimmed, shortened(entries, trim)
	}

	if !miss.Expired || !settings.Enabled {
		return p
	}
	if previous != nil {
		p.summaryTokens = min(max(p.summaryTokens, len(previous.Compaction.Summary)/llm.BytesPerToken), maxSummaryTokens)
	}
	turns = lastTurns(earlier, turns, keptTurns)
	for len(turns) > 1 && keptSize(earlier, turns[0], slices.Concat(live[len(earlier):], p.trims)) > settings.KeepRecentTokens {
		turns = turns[1:]
	}
	if after := keptSize(live, turns[0], p.trims) + p.summaryTokens; p.after-after >= minSummarySavings {
		p.cut, p.after = turns[0], after
	}
	return p
}

// turnStarts returns the index of each user message that follows the model's reply, or that begins the log.
func turnStarts(entries []transcript.Entry) (starts []int) {
	afterUser := false
	for i, e := range entries {
		if e.Is(llm.User) && !afterUser {
			starts = append(starts, i)
		}
		if e.Message != nil {
			afterUser = e.Is(llm.User)
		}
	}
	return starts
}

// lastTurns returns the starts from that of the n-th last turn on. Turns that chela began itself, such as for a
// sub-agent's report, are not counted.
func lastTurns(entries []transcript.Entry, starts []int, n int) []int {
	for i, start := range slices.Backward(starts) {
		if !entries[start].Message.Synthetic {
			n--
		}
		if n == 0 {
			return starts[i:]
		}
	}
	return starts
}

// keepNewestResults returns the index from which the tool results of the turn at start take at most room tokens.
func keepNewestResults(entries []transcript.Entry, start, room int) int {
	for i := len(entries) - 1; i > start; i-- {
		if entries[i].Is(llm.ToolResult) {
			room -= size(entries[i : i+1])
		}
		if room < 0 {
			return i + 1
		}
	}
	return start
}

// keptSize estimates the messages from the index cut on, as the trims among them and in more leave them.
func keptSize(live []transcript.Entry, cut int, more []transcript.Entry) int {
	isSummary := func(e transcript.Entry) bool { return e.Compaction != nil }
	return estimate(slices.DeleteFunc(slices.Clone(live[cut:]), isSummary), slices.DeleteFunc(slices.Clone(more), isMessage)...)
}

// shortened counts the messages that a trim changes.
func shortened(entries []transcript.Entry, trim transcript.Entry) (n int) {
	before, after := transcript.Messages(entries), transcript.Messages(append(slices.Clip(entries), trim))
	for i := range before {
		if llm.EstimateTokens(before[i]) != llm.EstimateTokens(after[i]) {
			n++
		}
	}
	return n
}

func countFunc(entries []transcript.Entry, is func(transcript.Entry) bool) (n int) {
	for _, e := range entries {
		if is(e) {
			n++
		}
	}
	return n
}
