package client

import (
	"context"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"runtime"
	"strconv"
	"time"

	"github.com/coder/websocket"

	"chela/internal/api"
	"chela/internal/api/protocol"
	"chela/internal/base/errs"
	"chela/internal/base/texts"
	"chela/internal/base/version"
)

const (
	dialTimeout   = 10 * time.Second
	maxFrameBytes = 256 << 20
)

// errLost marks a connection that broke during a request. The request may or may not have been carried out.
var errLost = errors.New("the connection to the gateway was lost")

// connection is one WebSocket to a gateway. It carries one request at a time.
type connection struct {
	socket *websocket.Conn
	policy protocol.Policy
	next   int
}

func open(ctx context.Context, target Target) (*connection, error) {
	limited, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	conn, err := handshake(limited, target)
	_, untrusted := errors.AsType[x509.UnknownAuthorityError](err)
	_, misnamed := errors.AsType[x509.HostnameError](err)
	switch _, refused := errors.AsType[*protocol.Error](err); {
	case err == nil:
		return conn, nil
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case refused:
		return nil, fmt.Errorf("the gateway at %s refused the connection: %w; check --token or gateway.remote.token", target.URL, err)
	case untrusted || misnamed:
		return nil, fmt.Errorf("the certificate at %s is not trusted: %w; for a self-signed one, set gateway.remote.url and gateway.remote.tlsFingerprint", target.URL, err)
	default:
		return nil, fmt.Errorf("the gateway at %s cannot be reached: %w; check that it is running, and any tunnel to it", target.URL, err)
	}
}

func handshake(ctx context.Context, target Target) (*connection, error) {
	// The client uses no proxy and follows no redirect, so that the token goes only to this address.
	direct := &http.Client{Transport: &http.Transport{DisableKeepAlives: true, TLSClientConfig: target.tlsConfig()},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	socket, _, err := websocket.Dial(ctx, target.URL, &websocket.DialOptions{HTTPClient: direct}) //nolint:bodyclose // Dial closes it
	if err != nil {
		return nil, innermost(err)
	}
	socket.SetReadLimit(maxFrameBytes)
	conn := &connection{socket: socket}
	var hello struct {
		Policy protocol.Policy `json:"policy"`
	}
	if _, err = conn.read(ctx); err == nil { // The first frame is the gateway's challenge.
		err = conn.call(ctx, "connect", protocol.Connect{
			MinProtocol: protocol.MinVersion, MaxProtocol: protocol.MaxVersion, Role: "operator", Auth: target.Auth,
			Scopes: api.Rights{api.Admin}, Caps: []string{protocol.CapQuiet},
			Client: protocol.Peer{ID: "cli", Mode: "cli", Version: version.Number, Platform: runtime.GOOS},
		}, &hello, nil)
	}
	if err != nil {
		conn.close()
		return nil, err
	}
	conn.policy = hello.Policy
	return conn, nil
}

// innermost returns the root cause of err, without the layers that each repeat "failed to dial".
func innermost(err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}

func (conn *connection) close() { _ = conn.socket.CloseNow() }

// pieceBytes is how much data one request carries. The base64 encoding and the frame need room too.
func (conn *connection) pieceBytes() int { return min(max(conn.policy.MaxPayload/2, 1), 1<<20) }

// read returns the next frame. It gives up on a gateway that has missed two ticks.
func (conn *connection) read(ctx context.Context) (frame protocol.Frame, err error) {
	timeout := max(2*time.Duration(conn.policy.TickIntervalMs)*time.Millisecond, time.Minute)
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	_, data, err := conn.socket.Read(limited)
	if err != nil {
		return frame, lost(ctx, err)
	}
	if err := json.Unmarshal(data, &frame); err != nil {
		return frame, fmt.Errorf("the server does not speak the gateway's protocol: %w", err)
	}
	return frame, nil
}

func lost(ctx context.Context, cause error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if closed, ok := errors.AsType[websocket.CloseError](cause); ok && closed.Reason != "" {
		return fmt.Errorf("%w (%s)", errLost, closed.Reason)
	}
	return fmt.Errorf("%w (%s)", errLost, innermost(cause).Error())
}

// call sends a request and reads its first response into result. onEvent may be nil.
func (conn *connection) call(ctx context.Context, method string, params, result any, onEvent func(protocol.Frame)) error {
	conn.next++
	data, err := texts.JSON(struct {
		protocol.Frame
		Params any `json:"params"` // Raw JSON would be scanned again, which takes far longer than encoding it.
	}{protocol.Frame{Type: "req", ID: strconv.Itoa(conn.next), Method: method}, params})
	if err != nil {
		return err
	}
	if limit := conn.policy.MaxPayload; limit > 0 && len(data) > limit {
		return fmt.Errorf("%w: it has %d bytes, and the gateway takes %d (gateway.maxBodyBytes)", errs.ErrInvalid, len(data), limit)
	}
	if err := conn.socket.Write(ctx, websocket.MessageText, data); err != nil {
		return lost(ctx, err)
	}
	return conn.await(ctx, result, onEvent)
}

// await reads the next response to the latest request.
func (conn *connection) await(ctx context.Context, result any, onEvent func(protocol.Frame)) error {
	for {
		switch frame, err := conn.read(ctx); {
		case err != nil:
			return err
		case frame.Type == "event" && onEvent != nil:
			onEvent(frame)
		case frame.Type != "res" || frame.ID != strconv.Itoa(conn.next):
		case frame.Error != nil:
			return frame.Error
		case result == nil || frame.Payload == nil:
			return nil
		default:
			return json.Unmarshal(frame.Payload, result)
		}
	}
}
