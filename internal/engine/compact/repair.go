package compact

import (
	"context"
	"slices"

	"chela/internal/core/event"
	"chela/internal/core/llm"
	"chela/internal/core/transcript"
)

// Repair removes what a provider objected to, from this request and from every later one.
func (c *Compactor) Repair(ctx context.Context, req llm.Request, rejection *llm.Error) ([]llm.Message, error) {
	entries := c.Log.Entries()
	trim := transcript.Trim{To: nextSeq(entries)}
	switch {
	case rejection.Kind == llm.Overflow:
		if changed, err := c.overflow(ctx, req, rejection); !changed {
			return nil, err
		}
		return c.Log.Messages(), nil
	case rejection.Kind == llm.Refused: // if these messages stayed, every later turn would be refused too
		trim.Refused, trim.From = true, afterLastReply(entries)
		return nil, c.Log.Add(ctx, trimEntry(trim))
	case (rejection.RejectedPart == llm.BadImage || rejection.RejectedPart == llm.TooManyImages) && anyBlock(req.Messages, llm.Block.IsImage):
		trim = c.withoutImages(req.Model, rejection.RejectedPart)
	case rejection.RejectedPart == llm.BadSignature && anyBlock(req.Messages, isReasoning):
		trim.Thinking = true
	default:
		return nil, nil
	}
	if err := c.Log.Add(ctx, trimEntry(trim)); err != nil {
		return nil, err
	}
	return c.Log.Messages(), nil
}

// overflow brings the context well under the size that was refused.
func (c *Compactor) overflow(ctx context.Context, req llm.Request, refusal *llm.Error) (changed bool, err error) {
	if !c.Settings.Enabled {
		return false, modelError("automatic compaction is off (agents.defaults.compaction.enabled); /compact does it by hand")
	}
	b := c.measure(req).afterOverflow(refusal, c.Settings)
	if b.scaled(b.fixed+b.request) > b.window {
		return false, modelError("the prompt, the tools and this message are too large even with no history, so compacting cannot help")
	}
	room := min(b.room(), (b.history-b.request)*2/3)

	// Cutting down what tools returned in earlier turns needs no model, and loses the least.
	entries := c.Log.Entries()
	if thisTurn := slices.IndexFunc(entries, func(e transcript.Entry) bool { return e.RunID == c.RunID }); thisTurn > 0 {
		trim := trimEntry(transcript.Trim{To: entries[thisTurn].Seq, ResultBytes: minResultBytes})
		if after := estimate(entries, trim); after < b.history && after-b.request <= room*3/4 {
			return true, c.Log.Add(ctx, trim)
		}
	}
	done, err := c.compact(ctx, b, plan{req: req, room: room})
	return done != nil, err
}

func afterLastReply(entries []transcript.Entry) int64 {
	for _, e := range slices.Backward(entries) {
		if e.Is(llm.Assistant) {
			return e.Seq + 1
		}
	}
	return 0
}

// withoutImages returns the trim that removes images, and tells the user. If the only problem is their number, the
// newest stay, since they are what is being talked about.
func (c *Compactor) withoutImages(model llm.Model, rejected llm.RejectedPart) transcript.Trim {
	entries := c.Log.Entries()
	older := transcript.Trim{To: beforeNewestImages(entries), Images: true}
	if rejected == llm.TooManyImages && estimate(entries, trimEntry(older)) < estimate(entries) {
		c.Emit(event.Event{Kind: event.Notice, Text: model.Ref() + " takes only so many images, so the conversation goes on without the earlier ones."})
		return older
	}
	c.Emit(event.Event{Kind: event.Notice, Text: model.Ref() + " rejected an image, so the conversation goes on without its images."})
	return transcript.Trim{To: nextSeq(entries), Images: true}
}

// beforeNewestImages returns the Seq of the model's last message before the newest images.
func beforeNewestImages(entries []transcript.Entry) int64 {
	seen := false
	for _, e := range slices.Backward(entries) {
		if seen && e.Is(llm.Assistant) {
			return e.Seq
		}
		seen = seen || e.Message != nil && slices.ContainsFunc(e.Message.Content, llm.Block.IsImage)
	}
	return 0
}

func anyBlock(messages []llm.Message, is func(llm.Block) bool) bool {
	return slices.ContainsFunc(messages, func(m llm.Message) bool { return slices.ContainsFunc(m.Content, is) })
}

func isReasoning(b llm.Block) bool {
	return b.Type == llm.ThinkingBlock || b.TextSignature != "" || b.ThoughtSignature != ""
}
