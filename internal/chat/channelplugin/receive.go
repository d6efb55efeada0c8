package channelplugin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"chela/internal/base/texts"
	"chela/internal/chat/channel"
	"chela/internal/chat/channelplugin/protocol"
	"chela/internal/host/child/rpc"
)

const (
	codeInvalidParams = -32602
	maxLogText        = 1000
)

var errNotReceiving = errors.New("chela is not receiving; leave the message unacknowledged")

// reception is one call of Receive. The program's requests are carried out on that call's goroutine, one at a time.
type reception struct {
	jobs chan job
	over <-chan struct{}

	mu    sync.Mutex
	inbox channel.Inbox // nil once Receive has returned
}

// job is a request of the program's.
type job struct {
	do   func(context.Context, channel.Inbox) error
	done chan error
}

// Receive implements channel.Adapter.
func (a *Adapter) Receive(ctx context.Context, inbox channel.Inbox) error {
	ctx, cancel := context.WithCancel(ctx)
	r := &reception{jobs: make(chan job), over: ctx.Done(), inbox: inbox}
	a.receiving.Store(r)
	var calling sync.WaitGroup
	defer func() {
		cancel()
		calling.Wait()
		r.withInbox(func(channel.Inbox) { r.inbox = nil })
	}()
	ended := make(chan error, 1)
	params := protocol.ReceiveParams{Commands: append([]channel.Command{}, inbox.Commands()...)}
	calling.Go(func() { ended <- a.call(ctx, protocol.Receive, params, nil) })
	for {
		select {
		case err := <-ended:
			return err
		case next := <-r.jobs:
			if err := next.run(ctx, inbox); err != nil {
				return err
			}
		}
	}
}

// run answers the program even if the inbox panics.
func (j job) run(ctx context.Context, inbox channel.Inbox) (err error) {
	err = errNotReceiving
	defer func() { j.done <- err }()
	return j.do(ctx, inbox)
}

func (r *reception) withInbox(use func(channel.Inbox)) {
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.inbox != nil {
		use(r.inbox)
	}
}

// submit has Receive carry out a request, and waits for the outcome.
func (r *reception) submit(do func(context.Context, channel.Inbox) error) error {
	if r == nil {
		return errNotReceiving
	}
	next := job{do, make(chan error, 1)}
	select {
	case r.jobs <- next:
		return <-next.done
	case <-r.over:
		return errNotReceiving
	}
}

// handle answers the program's requests and notifications.
func (a *Adapter) handle(_ context.Context, method string, params json.RawMessage) (any, error) {
	r := a.receiving.Load()
	switch method {
	case protocol.Message:
		result, err := withParams(params, r.accept)
		if refusal, ok := errors.AsType[rpc.Error](err); ok && refusal.Code == codeInvalidParams {
			r.withInbox(func(inbox channel.Inbox) { inbox.Log("the plugin's message was refused", "error", refusal.Message) })
		}
		return result, err
	case protocol.ChatMoved:
		return withParams(params, func(move protocol.Move) (any, error) {
			return struct{}{}, r.submit(func(ctx context.Context, inbox channel.Inbox) error { return inbox.ChatMoved(ctx, move.From, move.To) })
		})
	case protocol.Cursors:
		return withParams(params, r.cursors)
	case protocol.Alive:
		r.withInbox(channel.Inbox.Alive)
		return struct{}{}, nil
	case protocol.Log:
		return withParams(params, r.log)
	case protocol.LinkCode:
		return withParams(params, func(code channel.LinkCode) (any, error) {
			if show := a.showCode.Load(); show != nil {
				(*show)(code)
			}
			return struct{}{}, nil
		})
	}
	return nil, rpc.ErrNoMethod
}

func withParams[P any](raw json.RawMessage, handle func(P) (any, error)) (any, error) {
	var params P
	if err := json.Unmarshal(raw, &params); err != nil {
		return nil, rpc.Error{Code: codeInvalidParams, Message: fmt.Sprintf("the params have the wrong shape: %v", err)}
	}
	return handle(params)
}

func (r *reception) accept(m channel.Message) (any, error) {
	if problem := checkMessage(m); problem != "" {
		return nil, rpc.Error{Code: codeInvalidParams, Message: problem}
	}
	m.Chat.FirstID = ""
	return struct{}{}, r.submit(func(ctx context.Context, inbox channel.Inbox) error { return inbox.Accept(ctx, m) })
}

// checkMessage says what a message lacks, or returns "".
func checkMessage(m channel.Message) string {
	switch {
	case m.Key == "":
		return "a message needs a key, by which a repeat is known"
	case m.Change == channel.Deleted:
		return ""
	case m.Change != "" && m.Change != channel.Edited:
		return "change must be edited or deleted"
	case m.Chat.ID == "" || m.From.ID == "":
		return "a message needs chat.id and from.id"
	case !slices.Contains([]channel.Kind{channel.Direct, channel.Group, channel.Room}, m.Chat.Kind):
		return "chat.kind must be direct, group or channel"
	}
	return ""
}

func (r *reception) cursors(params protocol.CursorsParams) (any, error) {
	var cursors []channel.Cursor
	err := r.submit(func(ctx context.Context, inbox channel.Inbox) (err error) {
		cursors, err = inbox.Cursors(ctx, max(params.Limit, 0))
		return err
	})
	return append([]channel.Cursor{}, cursors...), err
}

func (r *reception) log(params protocol.LogParams) (any, error) {
	var args []any
	for _, name := range slices.Sorted(maps.Keys(params.Fields)) {
		args = append(args, texts.Line(name, maxLogText), texts.Line(params.Fields[name], maxLogText))
	}
	r.withInbox(func(inbox channel.Inbox) { inbox.Log(texts.Line(params.Message, maxLogText), args...) })
	return struct{}{}, nil
}
