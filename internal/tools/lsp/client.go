package lsp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sourcegraph/jsonrpc2"
	"github.com/tidwall/gjson"

	"chela/internal/config"
	"chela/internal/host/child"
)

const (
	startTimeout    = 2 * time.Minute
	stuckTimeout    = time.Second // how long past its deadline a write may block before it counts as stuck
	shutdownTimeout = 300 * time.Millisecond
)

// capabilities asks for nothing that would change a file.
const capabilities = `{"general":{"positionEncodings":["utf-16"]},"window":{"workDoneProgress":true},
	"workspace":{"configuration":true,"workspaceFolders":true,"symbol":{},"didChangeWatchedFiles":{}},
	"textDocument":{"synchronization":{"didSave":true},"publishDiagnostics":{"versionSupport":true},"diagnostic":{},
	"definition":{"linkSupport":true},"references":{},"hover":{"contentFormat":["markdown","plaintext"]},
	"documentSymbol":{"hierarchicalDocumentSymbolSupport":true}}}`

type object = map[string]any

// client is one running language server.
type client struct {
	name, root  string
	cfg         config.LSPServer
	life        context.Context
	end         context.CancelCauseFunc
	used        time.Time // under the manager's lock
	failed      atomic.Pointer[time.Time]
	diagnostics diagnosticsCache

	// turn holds a token while the server is ready and unused. Whoever takes the token may use the fields below.
	turn         chan struct{}
	conn         *jsonrpc2.Conn
	process      *child.Process
	capabilities gjson.Result // the server's capabilities
	idle         *time.Timer
	docs         map[string]*document
	files        map[string]fileStamp
	version      int // counts the changes that the server has been told about
	requests     uint64

	replies sync.WaitGroup
}

func newClient(name string, cfg config.LSPServer, root string) *client {
	c := &client{name: name, cfg: cfg, root: root, turn: make(chan struct{}, 1), docs: map[string]*document{}}
	c.life, c.end = context.WithCancelCause(context.Background())
	return c
}

// replaceable reports whether the server has ended and a new one may be started in its place.
func (c *client) replaceable() bool {
	failed := c.failed.Load()
	return c.life.Err() != nil && (failed == nil || time.Since(*failed) > restartDelay)
}

// serve runs the server until it ends or is ended.
func (c *client) serve(ws workspace) {
	fail := func(err error) {
		if c.life.Err() == nil {
			c.failed.Store(new(time.Now()))
		}
		c.end(err)
	}
	var err error
	if c.process, err = ws.start(c.cfg, c.root); err != nil {
		fail(err)
		return
	}
	c.conn = jsonrpc2.NewConn(context.Background(), newStream(c.process, c.end), c,
		jsonrpc2.SetLogger(log.New(io.Discard, "", 0)))
	defer func() {
		_ = c.process.Close() // it never fails
		<-c.conn.DisconnectNotify()
		c.replies.Wait()
	}()
	if err := c.initialize(); err != nil {
		fail(c.process.AddExitInfo(fmt.Errorf("it would not start: %w", err)))
		return
	}
	c.turn <- struct{}{}
	select {
	case <-c.conn.DisconnectNotify():
		c.end(c.process.AddExitInfo(errors.New("it stopped, and starts again at the next call")))
	case <-c.life.Done():
		ctx, cancel := context.WithTimeout(context.Background(), shutdownTimeout)
		defer cancel()
		defer context.AfterFunc(ctx, func() { _ = c.process.Close() })()
		if c.conn.Call(ctx, "shutdown", nil, nil) == nil {
			_ = c.conn.Notify(ctx, "exit", nil) // it is ended anyway
		}
	}
}

func (c *client) folders() []object {
	return []object{{"uri": toURI(c.root), "name": filepath.Base(c.root)}}
}

func (c *client) initialize() error {
	ctx, cancel := context.WithTimeout(c.life, startTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = c.process.Close() })()
	c.files = scanFiles(ctx, c.root)
	// No process id is sent, because a sandboxed server cannot see this process and would conclude that it has died.
	params := object{"processId": nil, "clientInfo": object{"name": "chela"}, "rootUri": toURI(c.root),
		"workspaceFolders": c.folders(), "capabilities": json.RawMessage(capabilities)}
	if len(c.cfg.InitializationOptions) > 0 {
		params["initializationOptions"] = c.cfg.InitializationOptions
	}
	answer, err := c.call(ctx, "initialize", params)
	if err != nil {
		return err
	}
	c.capabilities = answer.Get("capabilities")
	if err = c.conn.Notify(ctx, "initialized", object{}); err == nil && len(c.cfg.Settings) > 0 {
		err = c.conn.Notify(ctx, "workspace/didChangeConfiguration", object{"settings": c.cfg.Settings})
	}
	return err
}

// exclusively waits for the server to be ready and free, and runs use.
func (c *client) exclusively(ctx context.Context, idle time.Duration, use func() error) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-c.life.Done():
		return context.Cause(c.life)
	case <-c.turn:
	}
	if c.idle != nil {
		c.idle.Stop()
	}
	over := child.IfStuck(ctx, stuckTimeout, func() { c.end(errors.New("it stopped reading, and starts again at the next call")) })
	defer func() {
		over()
		if idle > 0 {
			c.idle = time.AfterFunc(idle, func() { c.end(errors.New("it was ended as idle; try again")) })
		}
		c.turn <- struct{}{}
	}()
	err := use()
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, jsonrpc2.ErrClosed):
		<-c.life.Done() // serve has noticed the disconnect too, and sets the cause
		return context.Cause(c.life)
	}
	return err
}

// call sends a request. It retries if the server reports that the content has changed, and cancels the request if
// ctx ends.
func (c *client) call(ctx context.Context, method string, params object) (gjson.Result, error) {
	const contentModified, serverCancelled, tries = -32801, -32802, 5
	for try := 1; ; try++ {
		var answer json.RawMessage
		c.requests++
		err := c.conn.Call(ctx, method, params, &answer, jsonrpc2.PickID(jsonrpc2.ID{Num: c.requests}))
		var refusal *jsonrpc2.Error
		switch {
		case err == nil:
			return gjson.ParseBytes(answer), nil
		case ctx.Err() != nil:
			_ = c.conn.Notify(context.WithoutCancel(ctx), "$/cancelRequest", object{"id": c.requests}) // nothing depends on the cancellation arriving
			return gjson.Result{}, err
		case !errors.As(err, &refusal):
			return gjson.Result{}, err
		case refusal.Code == jsonrpc2.CodeMethodNotFound:
			return gjson.Result{}, fmt.Errorf("it does not offer %s; use grep instead", method)
		case try == tries || (refusal.Code != contentModified && refusal.Code != serverCancelled):
			return gjson.Result{}, errors.New(refusal.Message)
		}
		time.Sleep(200 * time.Millisecond)
	}
}

// Handle handles the notifications and requests that the server sends. Many servers block until their requests are
// answered.
func (c *client) Handle(ctx context.Context, conn *jsonrpc2.Conn, req *jsonrpc2.Request) {
	var params gjson.Result
	if req.Params != nil {
		params = gjson.ParseBytes(*req.Params)
	}
	if req.Notif {
		c.diagnostics.record(req.Method, params)
		return
	}
	// Reply from another goroutine, because the read loop must continue while a write is waiting for the server.
	c.replies.Go(func() {
		if answer, ok := c.answer(req.Method, params); ok {
			_ = conn.Reply(ctx, req.ID, answer) // a server that has exited needs no reply
		} else {
			_ = conn.ReplyWithError(ctx, req.ID, &jsonrpc2.Error{Code: jsonrpc2.CodeMethodNotFound, Message: "chela does not offer " + req.Method})
		}
	})
}

func (c *client) answer(method string, params gjson.Result) (any, bool) {
	switch method {
	case "workspace/configuration":
		values := []any{}
		for _, item := range params.Get("items").Array() {
			value := gjson.ParseBytes(c.cfg.Settings)
			if section := item.Get("section").String(); section != "" {
				value = value.Get(section)
			}
			values = append(values, value.Value())
		}
		return values, true
	case "workspace/workspaceFolders":
		return c.folders(), true
	case "workspace/applyEdit":
		return object{"applied": false, "failureReason": "only the agent's own tools change files"}, true
	case "window/workDoneProgress/create", "window/showMessageRequest", "client/registerCapability",
		"client/unregisterCapability", "workspace/diagnostic/refresh":
		return nil, true
	}
	return nil, false
}
