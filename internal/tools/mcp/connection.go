package mcp

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"chela/internal/base/notify"
	"chela/internal/config"
	"chela/internal/host/child"
)

const (
	maxMessage = 64 << 20
	// handshakeVersion is the newest protocol that begins with initialize. It is tried first, because
	// many servers in use exit on any other first message.
	handshakeVersion = "2025-11-25"
	closeTimeout     = 500 * time.Millisecond
)

// connection is one connection to a server.
type connection struct {
	session *sdk.ClientSession
	process *child.Process // nil over HTTP
	http    *httpTransport // nil for a local program
	cancel  context.CancelFunc

	lost       chan struct{} // closed when the session has ended
	changed    chan struct{} // signalled when the server's tool list has changed
	streamLost chan struct{} // signalled when notifications of such changes can no longer arrive
	wake       chan struct{} // signalled when the users or the state of the connection have changed
	timedOut   atomic.Bool   // a call timed out, so the next call pings first

	users int // these two are under the server's lock
	used  time.Time
}

// connect finds the transport and the protocol that the server speaks, and lists its tools.
func (s *server) connect(ctx context.Context) (*connection, []remoteTool, error) {
	if s.endpoint.problem != "" {
		return nil, nil, errors.New("its config " + s.endpoint.problem)
	}
	limit := config.Milliseconds(s.options.Load().ConnectionTimeoutMs)
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("%w within %v (connectionTimeoutMs)", errTimeout, limit))
	defer cancel()
	conn, tools, err := s.open(ctx, s.endpoint.Transport, handshakeVersion)
	status, _ := errors.AsType[statusError](err)
	// A server with only the newest protocol refuses the handshake, or the message that ends it.
	if serverError(err) != nil || status == http.StatusBadRequest {
		if conn, tools, err := s.open(ctx, s.endpoint.Transport, ""); err == nil {
			return conn, tools, nil
		}
	}
	if s.endpoint.Transport == "" && (status == http.StatusBadRequest || status == http.StatusNotFound || status == http.StatusMethodNotAllowed) {
		if conn, tools, err := s.open(ctx, "sse", handshakeVersion); err == nil {
			return conn, tools, nil
		}
	}
	return conn, tools, err
}

func (s *server) open(ctx context.Context, kind, version string) (*connection, []remoteTool, error) {
	// The connection outlives ctx, which limits only the time to connect.
	life, stop := context.WithCancel(context.Background())
	conn := &connection{cancel: stop, lost: make(chan struct{}), changed: make(chan struct{}, 1), streamLost: make(chan struct{}, 1), wake: make(chan struct{}, 1)}
	var transport sdk.Transport
	if s.endpoint.Command == "" {
		conn.http = newHTTPTransport(life, s.endpoint, kind == "sse", conn.streamLost)
		transport = conn.http.transport()
	} else {
		process, err := child.Start(s.endpoint.program(s.manager.secrets))
		if err != nil {
			stop()
			return nil, nil, err
		}
		conn.process, transport = process, pipes{process}
	}
	keep := context.AfterFunc(ctx, conn.abort)
	client := sdk.NewClient(&sdk.Implementation{Name: "chela", Version: s.manager.version}, &sdk.ClientOptions{
		// chela offers the server no roots, sampling or elicitation. It only calls tools.
		Capabilities:           &sdk.ClientCapabilities{},
		ToolListChangedHandler: func(context.Context, *sdk.ToolListChangedRequest) { notify.Wake(conn.changed) },
	})
	life, sent := withDelivery(life)
	var tools []remoteTool
	var err error
	if conn.session, err = client.Connect(life, transport, &sdk.ClientSessionOptions{ProtocolVersion: version}); err == nil {
		go func() {
			_ = conn.session.Wait() // a call that meets the failure reports it
			close(conn.lost)
		}()
		tools, err = list(life, conn.session, s.manager.secrets)
	}
	if !keep() {
		err = context.Cause(ctx)
	}
	if err != nil {
		err = conn.explain(sent.explain(err))
		conn.close()
		return nil, nil, err
	}
	return conn, tools, nil
}

// abort closes the connection at once, even while it is in use.
func (c *connection) abort() {
	c.cancel()
	if c.process != nil {
		_ = c.process.Close() // it never fails
	} else {
		c.http.base.CloseIdleConnections()
	}
}

// close closes the connection, after giving an HTTP server a moment to learn that its session has ended.
func (c *connection) close() {
	defer c.abort()
	if c.session != nil {
		defer time.AfterFunc(closeTimeout, c.abort).Stop()
		_ = c.session.Close() // the connection is being closed anyway
	}
}

func (c *connection) explain(err error) error {
	if c.process == nil || serverError(err) != nil {
		return err
	}
	return c.process.AddExitInfo(err)
}
