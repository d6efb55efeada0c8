// Package agent is the loop: ask the model, run the tools that it calls, and ask again.
//
// It commits, then acts, then announces, and so can resume from its journal after a crash at any
// point. It knows no SQL, config, channel or HTTP.
package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"chela/internal/core/event"
	"chela/internal/core/llm"
	"chela/internal/core/tool"
	"chela/internal/core/work"
)

// Model answers a conversation. Retries, fallbacks and compaction happen behind it.
type Model interface {
	Complete(ctx context.Context, messages []llm.Message, onDelta func(llm.Delta)) (llm.Message, error)
}

// Tools runs tool calls. Any failure of a call is returned as its result.
type Tools interface {
	ReadOnly(name string) bool
	Run(ctx context.Context, call tool.Call) tool.Result
}

// Journal is the run's durable memory. It is safe for concurrent use, and its writes go through
// even after ctx has ended, so that a stopped run can say what it did.
type Journal interface {
	// Messages is the conversation as a model is to see it.
	Messages() []llm.Message
	// Append commits a message. The calls in it become requested, and a result finishes its call.
	Append(ctx context.Context, m llm.Message) error
	// Open lists the requested and started calls, in order.
	Open() []OpenCall
	// Start commits that calls are about to run.
	Start(ctx context.Context, callIDs ...string) error
	// Steering reports whether a message is waiting to join the run.
	Steering(ctx context.Context) (bool, error)
	// Steer commits the waiting messages to the conversation.
	Steer(ctx context.Context) error
}

// OpenCall is a tool call that has no result yet.
type OpenCall struct {
	llm.Block
	Started bool
	Answer  *tool.Answer
}

// Result is where the loop stopped: at a reply, or at a call that has to wait.
type Result struct {
	// Reply is not in the journal, so that the caller can commit it with the run's end. After a
	// cancellation it holds the text that had been streamed, if any.
	Reply *llm.Message
	// Waiting is the call that returned Wait.
	Waiting *tool.Call
	Wait    *tool.Wait
}

// Loop is one run of an agent.
type Loop struct {
	Model   Model
	Tools   Tools
	Journal Journal
	Emit    event.Sink

	MaxSteps   int // model calls that this run may still make
	BatchBytes int // room for the results of one step's calls together

	repeats breaker
	ran     []string // names of the tools that have run
}

// Run goes on from wherever the journal stands.
func (l *Loop) Run(ctx context.Context) (Result, error) {
	l.replayRepeats()
	nudged := false
	for step := 0; ; step++ {
		if waiting, err := l.runCalls(ctx); err != nil || waiting.Waiting != nil {
			return waiting, err
		}
		if step >= l.MaxSteps {
			return Result{}, limitError("the run reached its limit of model calls (agents.defaults.maxModelCalls) before it finished; " +
				"send another message to let it go on")
		}
		if err := l.Journal.Steer(ctx); err != nil {
			return Result{}, err
		}

		reply, err := l.askModel(ctx)
		if err != nil {
			return Result{Reply: reply}, err
		}
		calls, text := reply.Calls(), replyText(reply)
		switch {
		case len(calls) > 0:
			nudged, err = false, l.Journal.Append(ctx, *reply)
			if err == nil && text != "" && !work.Silent(text) {
				l.Emit(event.Event{Kind: event.Block, Text: text})
			}
		case text != "":
			return Result{Reply: reply}, nil
		case nudged:
			return Result{}, l.emptyReply(reply.StopReason)
		default:
			nudged, err = true, l.Journal.Append(ctx, emptyReplyPrompt())
		}
		if err != nil {
			return Result{}, err
		}
	}
}

// replayRepeats feeds the repeat breaker with what a resumed run has done since the user's last message. Otherwise a
// run that parks at each step could loop unnoticed.
func (l *Loop) replayRepeats() {
	open := l.Journal.Open()
	if len(open) == 0 {
		return
	}
	messages := l.Journal.Messages()
	start, end := len(messages), 0
	for ; start > 0 && (messages[start-1].Role != llm.User || messages[start-1].Synthetic); start-- {
		if end == 0 && messages[start-1].Role == llm.Assistant {
			end = start - 1 // the step that is still open
		}
	}
	var calls []llm.Block
	for _, m := range messages[start:max(start, end)] {
		if m.Role == llm.Assistant {
			calls = m.Calls()
			l.repeats.nextStep()
		} else if i := slices.IndexFunc(calls, func(c llm.Block) bool { return c.ID == m.ToolCallID }); i >= 0 {
			l.repeats.count(OpenCall{Block: calls[i]}.call(0), tool.Result{Content: withoutWarning(m.Content)})
		}
	}
}

// askModel asks the model for its next step and streams what it says.
func (l *Loop) askModel(ctx context.Context) (*llm.Message, error) {
	out := stream{emit: l.Emit}
	reply, err := l.Model.Complete(ctx, l.Journal.Messages(), out.add)
	switch {
	case err == nil:
		out.finish()
		return &reply, nil
	case ctx.Err() != nil:
		return out.partial(), context.Cause(ctx)
	default:
		return nil, err
	}
}

func emptyReplyPrompt() llm.Message {
	m := llm.UserText("[Your last reply was empty. Answer the user now, or say what stops you.]")
	m.Synthetic = true
	return m
}

func (l *Loop) emptyReply(reason llm.StopReason) error {
	text := "the model gave an empty reply twice"
	if reason == llm.StopLength {
		text += ", each time for lack of room: its context window or maxTokens is too small for this conversation " +
			"(see `chela models status`, or use /compact)"
	}
	if len(l.ran) > 0 {
		slices.Sort(l.ran)
		text += fmt.Sprintf("; these tools did run: %s", strings.Join(slices.Compact(l.ran), ", "))
	}
	return &work.Error{Cause: work.CauseModel, Err: errors.New(text)}
}

func limitError(text string) error { return &work.Error{Cause: work.CauseLimit, Err: errors.New(text)} }
