package agent

import (
	"context"
	"sync"

	"golang.org/x/sync/errgroup"

	"chela/internal/core/event"
	"chela/internal/core/llm"
	"chela/internal/core/tool"
	"chela/internal/core/transcript"
)

const (
	maxParallel    = 8
	minResultBytes = 1000 // the least room that a result gets, however many calls share a step

	skipped = "This call was not run, because the user sent a new message first. Read it, then call again if that is still right."
)

// runCalls gives every open call a result, unless the run is cancelled or a call has to wait.
func (l *Loop) runCalls(ctx context.Context) (Result, error) {
	open := l.Journal.Open()
	maxBytes := max(l.BatchBytes/max(len(open), 1), minResultBytes)
	l.repeats.nextStep()
	for len(open) > 0 && ctx.Err() == nil {
		batch := l.nextBatch(open)
		open = open[len(batch):]
		why, err := l.reasonNotToRun(ctx, batch[0])
		if err != nil {
			return Result{}, err
		}
		if why != "" {
			err = l.decline(ctx, batch, why)
		} else {
			var waiting Result
			if waiting, err = l.runBatch(ctx, batch, maxBytes); waiting.Waiting != nil {
				return waiting, err
			}
		}
		if err != nil {
			return Result{}, err
		}
	}
	if ctx.Err() != nil {
		return Result{}, context.Cause(ctx)
	}
	return Result{}, l.repeats.tripped()
}

// nextBatch returns the first call. If that call is read-only, the read-only calls right after it are included.
func (l *Loop) nextBatch(open []OpenCall) []OpenCall {
	n := 0
	for n < len(open) && n < maxParallel && open[n].Malformed == "" && l.readOnly(open[n]) {
		n++
	}
	return open[:max(n, 1)]
}

// readOnly reports whether a call is read-only. For a call that wraps another, the inner call decides.
func (l *Loop) readOnly(call OpenCall) bool {
	if tools, ok := l.Tools.(interface{ Target(tool.Call) string }); ok {
		call.Name = tools.Target(call.call(0))
	}
	return l.Tools.ReadOnly(call.Name)
}

// reasonNotToRun returns what the model is told in place of running call, or "".
func (l *Loop) reasonNotToRun(ctx context.Context, call OpenCall) (string, error) {
	switch {
	case call.Malformed != "":
		return call.Malformed, nil
	case call.Started && !l.readOnly(call):
		return transcript.Interrupted, nil
	case call.Answer != nil: // a call whose wait was answered runs even if a new message has arrived
		return "", nil
	}
	if steering, err := l.Journal.Steering(ctx); err != nil || !steering {
		return "", err
	}
	return skipped, nil
}

func (l *Loop) decline(ctx context.Context, batch []OpenCall, why string) error {
	for _, open := range batch {
		call := open.call(0)
		l.Emit(event.Event{Kind: event.ToolStart, Call: &call})
		if err := l.commitResult(ctx, call, tool.Errorf("%s", why), transcript.StatusFor(why)); err != nil {
			return err
		}
	}
	return nil
}

// runBatch runs a batch side by side, and commits each result as it comes.
func (l *Loop) runBatch(ctx context.Context, batch []OpenCall, maxBytes int) (Result, error) {
	ids := make([]string, len(batch))
	for i, open := range batch {
		ids[i] = open.ID
		l.ran = append(l.ran, open.Name)
	}
	if err := l.Journal.Start(ctx, ids...); err != nil {
		return Result{}, err
	}
	var (
		group   errgroup.Group
		asked   sync.Once
		waiting Result
	)
	for _, open := range batch {
		call := open.call(maxBytes)
		l.Emit(event.Event{Kind: event.ToolStart, Call: &call})
		group.Go(func() error {
			result := l.Tools.Run(ctx, call)
			if result.Wait != nil {
				asked.Do(func() { waiting = Result{Waiting: &call, Wait: result.Wait} })
				return nil
			}
			if result.Denied {
				return l.commitResult(ctx, call, result, llm.CallDenied)
			}
			return l.commitResult(ctx, call, result, "")
		})
	}
	err := group.Wait()
	return waiting, err
}

// commitResult commits a result, and then announces it.
func (l *Loop) commitResult(ctx context.Context, call tool.Call, result tool.Result, status llm.CallStatus) error {
	if warning := l.repeats.count(call, result); warning != "" {
		result.Content = append(result.Content, llm.Text(warning))
	}
	err := l.Journal.Append(ctx, llm.Message{
		Role: llm.ToolResult, ToolCallID: call.ID, ToolName: call.Name,
		Content: result.Content, IsError: result.IsError, CallStatus: status, Details: result.Details, Untrusted: result.Untrusted,
	})
	if err == nil {
		l.Emit(event.Event{Kind: event.ToolResult, Call: &call, Result: &result})
	}
	return err
}

func (c OpenCall) call(maxBytes int) tool.Call {
	return tool.Call{ID: c.ID, Name: c.Name, Arguments: c.Arguments, Answer: c.Answer, MaxBytes: maxBytes}
}
