package gateway

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"strconv"
	"sync"

	"chela/internal/api"
	"chela/internal/api/protocol"
	"chela/internal/app"
	"chela/internal/base/texts"
)

const (
	maxOpenRequests = 4096
	// maxQueuedRequests is how many ordered requests are read ahead. Further ones wait in the socket.
	maxQueuedRequests = 64
)

// errAnswered is returned by a handler that has sent its last response itself.
var errAnswered = errors.New("already answered")

// request is one call of a method.
type request struct {
	protocol.Frame
	conn   *conn
	server *Server
	app    *app.Services
	hub    *hub
	// ops calls operations with the rights of the client.
	ops api.Conn
	// serverCtx ends only when the gateway stops. Use it for changes, which are completed even if the client
	// disconnects.
	serverCtx context.Context
	// ctx ends when the client disconnects. Use it for reads and waits.
	ctx context.Context
	// startNext lets the connection's next ordered request start.
	startNext func()
}

// reply sends a response ahead of the handler's return.
func (r *request) reply(payload any) { r.conn.respond(r.ID, payload, nil) }

func (r *request) missing(param string) error {
	return badRequest("invalid %s params: %s is required", r.Method, param)
}

// serve reads requests until the connection ends, and returns when all have been handled.
func (c *conn) serve() {
	queue := make(chan protocol.Frame, maxQueuedRequests)
	defer c.handlers.Wait()
	defer close(queue)
	c.handlers.Go(func() {
		for frame := range queue {
			released := make(chan struct{})
			c.start(frame, sync.OnceFunc(func() { close(released) }))
			<-released
		}
	})
	for {
		limit := c.server.app.Config().Gateway.MaxBodyBytes
		frame, err := c.readFrame(limit, tooLarge("frame", limit))
		if err != nil || c.isClosing() {
			return
		}
		if refusal := c.checkRequest(frame); refusal != nil {
			c.respond(frame.ID, nil, refusal)
			continue
		}
		c.openRequests.Add(1)
		if c.server.methods[frame.Method].order == ordered {
			queue <- frame
		} else {
			c.start(frame, func() {})
		}
	}
}

func (c *conn) checkRequest(frame protocol.Frame) *protocol.Error {
	m, known := c.server.methods[frame.Method]
	switch {
	case frame.Type != "req" || frame.ID == "":
		return badRequest(`invalid request frame: send JSON such as {"type":"req","id":"1","method":"health"}`)
	case !known:
		return badRequest("unknown method: %s", texts.Head(frame.Method, 100))
	case !c.scopes.Allow(m.scope):
		refusal := badRequest("missing scope: %s", m.scope)
		if c.version >= 4 {
			refusal.Code = protocol.Forbidden
		}
		return refusal
	case c.openRequests.Load() >= maxOpenRequests && frame.Method != "chat.abort":
		return &protocol.Error{Code: protocol.Unavailable, Retryable: true,
			Message: fmt.Sprintf("this connection has %d unanswered requests; wait for some to end", maxOpenRequests)}
	}
	return nil
}

func (c *conn) start(frame protocol.Frame, startNext func()) {
	c.handlers.Go(func() {
		defer c.openRequests.Add(-1)
		defer startNext()
		s := c.server
		payload, err := c.handle(&request{
			Frame: frame, conn: c, server: s, app: &s.app, hub: s.hub, serverCtx: s.ctx, ctx: c.ctx, startNext: startNext,
			ops: api.Dispatcher{Handlers: s.app.Operations, Rights: c.scopes},
		})
		if errors.Is(err, errAnswered) {
			err = nil
		} else {
			c.respond(frame.ID, payload, err)
		}
		s.metrics.add(1, "requests", "method", frame.Method, "ok", strconv.FormatBool(err == nil))
		s.log.Debug("request", "method", frame.Method, "ok", err == nil)
	})
}

func (c *conn) handle(r *request) (payload any, err error) {
	defer func() {
		if panicked := recover(); panicked != nil { // one request's bug must not end the gateway
			c.server.log.Error("request panicked", "method", r.Method, "panic", fmt.Sprint(panicked), "stack", string(debug.Stack()))
			payload, err = nil, errors.New("chela has a bug, and this request met it; see `chela logs`")
		}
	}()
	return c.server.methods[r.Method].handle(r)
}
