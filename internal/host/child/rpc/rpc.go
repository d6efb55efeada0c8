// Package rpc talks JSON-RPC 2.0, one message a line, with a helper program.
package rpc

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sourcegraph/jsonrpc2"

	"chela/internal/base/texts"
	"chela/internal/host/child"
)

const (
	maxMessage   = 20 << 20
	maxErrorText = 2000
	maxRequests  = 64 // how many requests from the program are handled at once
)

// Error is a JSON-RPC error, returned by the program or by a Handler. Any other error from a Handler is sent to
// the program as an internal error.
type Error struct {
	Code    int64
	Message string
	Data    string // as JSON, if the program gave any
}

func (e Error) Error() string {
	return texts.Line(strings.TrimSpace(e.Message+" "+e.Data), maxErrorText)
}

// ErrNoMethod is a Handler's answer to a method that it does not know.
var ErrNoMethod = Error{Code: jsonrpc2.CodeMethodNotFound, Message: "method not found"}

// Handler handles the program's notifications and requests. Notifications are handled in order and block later
// messages; requests are handled concurrently. ctx ends with the connection.
type Handler func(ctx context.Context, method string, params json.RawMessage) (any, error)

// Peer is a running program. It is safe for concurrent use, and must be closed.
type Peer struct {
	process *child.Process
	conn    *jsonrpc2.Conn
	handler Handler
	lines   child.JSONLines
	lastID  atomic.Uint64         // of CallOrCancel
	readErr atomic.Pointer[error] // why reading the program's output failed

	ctx      context.Context
	cancel   context.CancelFunc
	slots    chan struct{}
	readDone chan struct{}
	requests sync.WaitGroup
}

// Start runs a program.
func Start(spec child.Spec, handler Handler) (*Peer, error) {
	process, err := child.Start(spec)
	if err != nil {
		return nil, err
	}
	p := &Peer{process: process, handler: handler, lines: child.NewJSONLines(process, maxMessage), slots: make(chan struct{}, maxRequests), readDone: make(chan struct{})}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	p.conn = jsonrpc2.NewConn(context.Background(), stream{p}, stream{p}, jsonrpc2.SetLogger(log.New(io.Discard, "", 0)))
	return p, nil
}

// Call sends a request and decodes its answer. It returns when ctx ends, even if the program has
// stopped reading. An error may hold secrets.
func (p *Peer) Call(ctx context.Context, method string, params, result any) error {
	var raw json.RawMessage
	done := make(chan error, 1)
	go func() { done <- p.conn.Call(ctx, method, params, &raw) }() // a stuck write ends with Close
	var err error
	select {
	case err = <-done:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	return p.decode(ctx, method, raw, err, result)
}

// CallOrCancel is Call for a request that must be over when it returns. If ctx ends first, it sends the notification
// cancelMethod with the request's id, and waits for the answer. A program that gives none within grace is ended.
func (p *Peer) CallOrCancel(ctx context.Context, method string, params, result any, cancelMethod string, grace time.Duration) error {
	defer child.IfStuck(ctx, grace, p.Close)()
	id := jsonrpc2.ID{Str: "c" + strconv.FormatUint(p.lastID.Add(1), 10), IsString: true}
	var raw json.RawMessage
	waiter, err := p.conn.DispatchCall(ctx, method, params, jsonrpc2.PickID(id))
	if err == nil {
		defer context.AfterFunc(ctx, func() { p.Notify(cancelMethod, map[string]string{"id": id.Str}) })()
		err = waiter.Wait(context.WithoutCancel(ctx), &raw)
	}
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return p.decode(ctx, method, raw, err, result)
}

// decode turns the outcome of a request into its result, or into an error that says what became of the program.
func (p *Peer) decode(ctx context.Context, method string, raw json.RawMessage, err error, result any) error {
	if rpcErr, ok := errors.AsType[*jsonrpc2.Error](err); ok {
		answer := Error{Code: rpcErr.Code, Message: texts.Line(rpcErr.Message, maxErrorText)}
		if rpcErr.Data != nil {
			answer.Data = string(*rpcErr.Data)
		}
		return answer
	}
	switch readErr := p.readErr.Load(); {
	case err != nil && ctx.Err() != nil:
		return context.Cause(ctx)
	case err != nil && readErr != nil:
		return *readErr
	case err != nil:
		return p.process.AddExitInfo(fmt.Errorf("it did not answer %s", method))
	case result == nil || len(raw) == 0:
		return nil
	}
	if err := json.Unmarshal(raw, result); err != nil {
		return fmt.Errorf("its answer to %s has the wrong shape: %w", method, err)
	}
	return nil
}

// Notify sends a notification without waiting for the program to read it.
func (p *Peer) Notify(method string, params any) {
	go func() { _ = p.conn.Notify(p.ctx, method, params) }() // the next call finds a broken connection
}

// Alive reports whether the program can still be talked to.
func (p *Peer) Alive() bool { return p.ctx.Err() == nil }

// Close ends the program. When it returns, no Handler is running.
func (p *Peer) Close() {
	p.cancel()
	_ = p.process.Close() // it never fails
	<-p.readDone
	p.requests.Wait()
}

// stream adapts a Peer to the jsonrpc2 library's stream and handler interfaces.
type stream struct{ *Peer }

func (s stream) WriteObject(v any) error { return json.NewEncoder(s.process).Encode(v) }

// ReadObject passes over lines that are not JSON objects, such as a stray print.
func (s stream) ReadObject(v any) error {
	line, err := s.lines.Next()
	for err == nil && line[0] != '{' {
		line, err = s.lines.Next()
	}
	switch {
	case errors.Is(err, child.ErrTooLong):
		s.readErr.Store(&err)
	case err != nil:
	case json.Unmarshal(line, v) == nil:
		return nil
	default:
		s.readErr.Store(new(errors.New("it wrote JSON that is not JSON-RPC; its logs belong on standard error")))
	}
	s.cancel()
	close(s.readDone)
	return io.EOF
}

func (s stream) Close() error { return s.process.Close() }

func (s stream) Handle(_ context.Context, conn *jsonrpc2.Conn, req *jsonrpc2.Request) {
	var params json.RawMessage
	if req.Params != nil {
		params = *req.Params
	}
	if req.Notif {
		_, _ = s.handler(s.ctx, req.Method, params) // nobody waits for an answer
		return
	}
	s.slots <- struct{}{}
	s.requests.Go(func() {
		defer func() { <-s.slots }()
		// If the response cannot be sent, the program is gone, so the error is ignored.
		result, err := s.handler(s.ctx, req.Method, params)
		if err == nil {
			_ = conn.Reply(s.ctx, req.ID, result)
			return
		}
		rpcErr := Error{Code: jsonrpc2.CodeInternalError}
		errors.As(err, &rpcErr)
		_ = conn.ReplyWithError(s.ctx, req.ID, &jsonrpc2.Error{Code: rpcErr.Code, Message: err.Error()})
	})
}
