package compact

import (
	"cmp"
	"context"
	"slices"

	"chela/internal/core/event"
	"chela/internal/core/llm"
	"chela/internal/core/transcript"
	"chela/internal/core/work"
)

const (
	minResultBytes   = 1000
	minSummaryTokens = 256
	maxSummaryTokens = 4096
)

// plan says how far to compact.
type plan struct {
	req    llm.Request
	room   int    // estimated tokens for the summary and the recent turns, with some to spare
	focus  string // what the user wants the summary to keep
	manual bool   // the user asked for the compaction, between turns
	// summaryTokens is the length of the summary. If it is zero, the summary gets a quarter of room.
	summaryTokens int
}

// compact replaces the older part of the history with a summary. Nothing is committed unless all
// of it worked. It returns nil if the history cannot be made any smaller.
func (c *Compactor) compact(ctx context.Context, b budget, p plan) (*work.Compacted, error) {
	entries := c.Log.Entries()
	_, live := transcript.Live(entries)
	keep := min(b.estimated(c.Settings.KeepRecentTokens), p.room/2, b.history/2)
	cut := cutPoint(live, keep)
	if p.manual && (cut == 0 || size(live[cut:]) > p.room/2 || !live[cut].Is(llm.User)) {
		cut = turnStart(live, p.room/2)
	}

	var changes []transcript.Entry
	if !p.manual && size(live[cut:]) > p.room*3/4+b.request {
		if trim, ok := trimNewest(live[cut:], p.room/2); ok {
			changes = append(changes, trim)
		}
		// A step that is smaller than a summary stays: a model that no longer sees it may repeat it.
		if live[cut].Is(llm.Assistant) && estimate(live[cut:], changes...) > max(p.room+b.request, b.history/2, minSummaryTokens) {
			cut, changes = len(live), nil // the call's own arguments are too large to keep
		}
	}

	done := &work.Compacted{TokensBefore: b.used}
	if slices.ContainsFunc(live[:cut], isMessage) {
		summary, err := c.summaryEntry(ctx, c.Writers, b, p, live, cut)
		if err != nil {
			return nil, err
		}
		done.Summary, done.FirstKeptID = summary.Compaction.Summary, summary.ID
		if cut < len(live) {
			done.FirstKeptID = live[cut].ID
		}
		changes = append(changes, summary)
		done.TokensAfter = b.scaled(b.fixed + estimate(live[cut:], changes...))
		summary.Compaction.TokensAfter = done.TokensAfter
	}
	if len(changes) == 0 {
		return nil, nil
	}
	if err := c.commit(ctx, changes...); err != nil {
		return nil, err
	}
	return done, nil
}

// commit adds entries to the log, and announces a summary if the last of them is one.
func (c *Compactor) commit(ctx context.Context, changes ...transcript.Entry) error {
	err := c.Log.Add(ctx, changes...)
	if err == nil && changes[len(changes)-1].Compaction != nil {
		c.count++
		c.Emit(event.Event{Kind: event.Compaction, Count: c.count})
	}
	return err
}

func (c *Compactor) summaryEntry(ctx context.Context, w Writers, b budget, p plan, live []transcript.Entry, cut int) (transcript.Entry, error) {
	// The earlier summary and the trims apply to the older part even if they were logged after it.
	older := slices.Clone(live[:cut])
	for _, e := range live[cut:] {
		if e.Rewrites() {
			older = append(older, e)
		}
	}
	messages := transcript.Messages(older)
	if err := w.beforeSummary(ctx, b, p.req, messages); err != nil {
		return transcript.Entry{}, err
	}
	job := summaryJob{
		focus:      p.focus,
		maxTokens:  min(max(cmp.Or(p.summaryTokens, b.scaled(p.room)/4), minSummaryTokens), maxSummaryTokens),
		chunkBytes: b.estimated(b.window) * llm.BytesPerToken / 2,
	}
	summary, err := job.run(ctx, w.Summarise, messages)
	if err != nil {
		return transcript.Entry{}, err
	}
	e := transcript.New()
	e.Compaction = &transcript.Compaction{Summary: summary, Request: c.request(older), FirstKept: nextSeq(live), TokensBefore: b.used, Searchable: c.CanSearch}
	if cut < len(live) {
		e.Compaction.FirstKept = live[cut].Seq
	}
	return e, nil
}

// beforeSummary shows the BeforeSummary hook the messages that are about to be summarised. It keeps the start of the
// conversation if that fits, since the provider has it cached.
func (w Writers) beforeSummary(ctx context.Context, b budget, req llm.Request, older []llm.Message) error {
	room, total := b.estimated(b.window)*7/8-b.fixed, llm.EstimateTokens(older...)
	for len(older) > 0 && (total > room || older[0].Role != llm.User) {
		total, older = total-llm.EstimateTokens(older[0]), older[1:]
	}
	if w.BeforeSummary == nil || len(older) == 0 {
		return nil
	}
	req.Messages = older
	return w.BeforeSummary(ctx, req)
}

// cutPoint returns where the kept part begins: as far back as keep allows, at the start of a turn
// if it can be, and never between a call and its result. The newest step is always kept.
func cutPoint(live []transcript.Entry, keep int) int {
	cut, turn, total := -1, -1, 0
	for i, e := range slices.Backward(live) {
		if total += size(live[i : i+1]); total > keep && cut >= 0 {
			break
		}
		if e.Is(llm.User) {
			cut, turn = i, i
		} else if e.Is(llm.Assistant) {
			cut = i
		}
	}
	if turn >= 0 {
		return turn
	}
	return max(cut, 0)
}

// turnStart returns where the last turn begins, if there is an earlier turn and the last is no larger than keep.
// Otherwise it returns len(live), so that nothing is kept.
func turnStart(live []transcript.Entry, keep int) int {
	for i, e := range slices.Backward(live) {
		if e.Is(llm.User) && size(live[i:]) <= keep && slices.ContainsFunc(live[:i], isMessage) {
			return i
		} else if e.Is(llm.User) {
			break
		}
	}
	return len(live)
}

// trimNewest shares room between the results of a step that is too large by itself.
func trimNewest(kept []transcript.Entry, room int) (transcript.Entry, bool) {
	results, largest := 0, 0
	for _, e := range kept {
		if e.Is(llm.ToolResult) {
			results, largest = results+1, max(largest, len(e.Message.Text()))
		}
	}
	each := max(room*llm.BytesPerToken/max(results, 1), minResultBytes)
	if largest <= each {
		return transcript.Entry{}, false
	}
	return trimEntry(transcript.Trim{From: kept[0].Seq, To: nextSeq(kept), ResultBytes: each}), true
}

func size(entries []transcript.Entry) (tokens int) {
	for _, e := range entries {
		if e.Message != nil {
			tokens += llm.EstimateTokens(*e.Message)
		}
	}
	return tokens
}

func isMessage(e transcript.Entry) bool { return e.Message != nil }
