// Package compact keeps a conversation within a model's window, and cheap to send. It only ever appends to the log:
// a summary of the older part, or a note that something is to be left out of later requests.
package compact

import (
	"context"
	"errors"
	"fmt"

	"chela/internal/config"
	"chela/internal/core/event"
	"chela/internal/core/llm"
	"chela/internal/core/transcript"
	"chela/internal/core/work"
)

// Log is the session that a Compactor works on.
type Log interface {
	Entries() []transcript.Entry
	Messages() []llm.Message
	// Add commits entries together.
	Add(ctx context.Context, entries ...transcript.Entry) error
}

// Writers are the model calls that a summary takes.
type Writers struct {
	Summarise Summariser
	// BeforeSummary, if set, is shown what is about to be summarised, as a request that fits the window.
	BeforeSummary func(ctx context.Context, req llm.Request) error
}

// Compactor keeps the requests of one run within the model's window.
type Compactor struct {
	Log      Log
	RunID    string
	Settings config.Compaction
	Writers  Writers
	Emit     event.Sink
	// CanSearch says that the run has a tool that finds what a summary replaces.
	CanSearch bool

	count  int
	gaveUp bool // compacting in advance has failed or cannot help, and the user has been told
}

// Fit compacts when the request would use the model's reserve. If compaction fails, the request is sent unchanged,
// since it may still fit.
func (c *Compactor) Fit(ctx context.Context, req llm.Request) ([]llm.Message, error) {
	b := c.measure(req)
	if !c.Settings.Enabled || c.gaveUp || b.used <= b.limit {
		return req.Messages, nil
	}
	if b.scaled(b.fixed) > b.limit {
		c.giveUp(fmt.Sprintf("The prompt and tools take about %d of the %d tokens in %s's window (from the %s), which leaves no "+
			"room for a conversation. Give the model a larger window, or shorten the workspace files.",
			b.scaled(b.fixed), b.window, req.Model.Ref(), req.Model.WindowSource))
		return req.Messages, nil
	}
	if b.scaled(b.room()) < b.window/20 { // the request itself fills the window; every step would compact again
		return req.Messages, nil
	}
	_, err := c.compact(ctx, b, plan{req: req, room: b.room()})
	if e, ok := errors.AsType[*work.Error](err); ok && e.Cause == work.CauseModel {
		c.giveUp("The conversation is close to the model's limit, and " + err.Error())
	} else if err != nil {
		return nil, err
	}
	return c.Log.Messages(), nil
}

func (c *Compactor) giveUp(notice string) {
	c.gaveUp = true
	c.Emit(event.Event{Kind: event.Notice, Text: notice})
}

// Compact summarises now, because the user asked. It returns nil if there is nothing to summarise.
func (c *Compactor) Compact(ctx context.Context, req llm.Request, focus string) (*work.Compacted, error) {
	req.Messages = c.Log.Messages()
	b := c.measure(req)
	return c.compact(ctx, b, plan{req: req, room: max(b.room(), b.window/10), focus: focus, manual: true})
}

func modelError(why string) error {
	return &work.Error{Cause: work.CauseModel, Err: errors.New(why)}
}

func trimEntry(trim transcript.Trim) transcript.Entry {
	e := transcript.New()
	e.Trim = &trim
	return e
}

func nextSeq(entries []transcript.Entry) int64 {
	if len(entries) == 0 {
		return 1
	}
	return entries[len(entries)-1].Seq + 1
}
