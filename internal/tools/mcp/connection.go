package mcp

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"chela/internal/config"
	"chela/internal/host/child"
)

const (
	maxMessage = 64 << 20
	// handshakeVersion is the newest protocol that begins with initialize. It is tried first, because
	// many servers in use exit on any other first message.
	handshakeVersion = "2025-11-25"
	farewell         = 500 * time.Millisecond
)

// link is one connection to a server.
type link struct {
	session *sdk.ClientSession
	process *child.Process // nil over HTTP
	carrier *carrier       // nil otherwise
	sever   context.CancelFunc

	lost    chan struct{} // closed when the session has ended
	changed chan struct{} // its list of tools has
	deaf    chan struct{} // it would no longer hear of that
	nudge   chan struct{} // its users have changed
	doubted atomic.Bool   // a call timed out

	users int // these two are under the server's lock
	used  time.Time
}

// connect finds the transport and the protocol that the server speaks, and lists its tools.
func (s *server) connect(ctx context.Context) (*link, []listed, error) {
	if s.at.fault != "" {
		return nil, nil, errors.New("its config " + s.at.fault)
	}
	limit := config.Milliseconds(s.options.Load().ConnectionTimeoutMs)
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("%w within %v (connectionTimeoutMs)", errTimeout, limit))
	defer cancel()
	l, tools, err := s.open(ctx, s.at.Transport, handshakeVersion)
	status, _ := errors.AsType[statusError](err)
	// A server with only the newest protocol refuses the handshake, or the message that ends it.
	if serverError(err) != nil || status == http.StatusBadRequest {
		if l, tools, err := s.open(ctx, s.at.Transport, ""); err == nil {
			return l, tools, nil
		}
	}
	if s.at.Transport == "" && (status == http.StatusBadRequest || status == http.StatusNotFound || status == http.StatusMethodNotAllowed) {
		if l, tools, err := s.open(ctx, "sse", handshakeVersion); err == nil {
			return l, tools, nil
		}
	}
	return l, tools, err
}

func (s *server) open(ctx context.Context, kind, version string) (*link, []listed, error) {
	// The connection outlives ctx, which bounds only the making of it.
	life, sever := context.WithCancel(context.Background())
	l := &link{sever: sever, lost: make(chan struct{}), changed: make(chan struct{}, 1), deaf: make(chan struct{}, 1), nudge: make(chan struct{}, 1)}
	var transport sdk.Transport
	if s.at.Command == "" {
		l.carrier = newCarrier(life, s.at, kind == "sse", l.deaf)
		transport = l.carrier.transport()
	} else {
		process, err := child.Start(s.at.program(s.manager.secrets))
		if err != nil {
			sever()
			return nil, nil, err
		}
		l.process, transport = process, pipes{process}
	}
	keep := context.AfterFunc(ctx, l.cut)
	client := sdk.NewClient(&sdk.Implementation{Name: "chela", Version: s.manager.version}, &sdk.ClientOptions{
		// No roots, sampling or questions: a server gets nothing from us but calls.
		Capabilities:           &sdk.ClientCapabilities{},
		ToolListChangedHandler: func(context.Context, *sdk.ToolListChangedRequest) { signal(l.changed) },
	})
	life, fate := withReceipt(life)
	var tools []listed
	var err error
	if l.session, err = client.Connect(life, transport, &sdk.ClientSessionOptions{ProtocolVersion: version}); err == nil {
		go func() {
			_ = l.session.Wait() // a call that meets the failure reports it
			close(l.lost)
		}()
		tools, err = list(life, l.session, s.manager.secrets)
	}
	if !keep() {
		err = context.Cause(ctx)
	}
	if err != nil {
		err = l.explain(fate.explain(err))
		l.close()
		return nil, nil, err
	}
	return l, tools, nil
}

// cut ends the connection under whatever is using it.
func (l *link) cut() {
	l.sever()
	if l.process != nil {
		_ = l.process.Close() // it never fails
	} else {
		l.carrier.base.CloseIdleConnections()
	}
}

// close gives a server on HTTP a moment to hear that its session is over.
func (l *link) close() {
	defer l.cut()
	if l.session != nil {
		defer time.AfterFunc(farewell, l.cut).Stop()
		_ = l.session.Close() // nothing can be done about a farewell that failed
	}
}

func (l *link) explain(err error) error {
	if l.process == nil || serverError(err) != nil {
		return err
	}
	return l.process.AddExitInfo(err)
}
