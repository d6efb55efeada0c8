package gateway

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"strings"
	"testing"
	"time"
)

const idleRequest = "GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n"

// unauthenticatedRequests are the first bytes of connections that never present a token.
func unauthenticatedRequests() []string {
	return []string{
		"", idleRequest, "GET /health HTTP/1.1\r\nHost: loc",
		"POST /tools/invoke HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n{",
		"POST /hooks/wake HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n",
		"GET / HTTP/1.1\r\nHost: localhost\r\nUpgrade: websocket\r\n\r\n",
		"GET / HTTP/1.1\r\nHost: localhost\r\nUpgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Version: 13\r\n" +
			"Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n",
	}
}

func (r *rig) hold(start string) net.Conn {
	c, err := net.Dial("tcp", strings.TrimPrefix(r.server.URL(), "ws://"))
	r.Must(err)
	r.Cleanup(func() { _ = c.Close() })
	_, err = io.WriteString(c, start)
	r.Must(errors.Join(err, c.SetDeadline(time.Now().Add(patience))))
	return c
}

func (r *rig) expectClosed(c net.Conn, what string) {
	r.Helper()
	if _, err := io.Copy(io.Discard, c); errors.Is(err, os.ErrDeadlineExceeded) {
		r.Fatalf("%q is still open", what)
	}
}

// holdAsOwner returns a function that makes a request on one connection, which has shown the token.
func (r *rig) holdAsOwner() func() {
	c := r.hold("")
	in := bufio.NewReader(c)
	ask := func() {
		r.Helper()
		fmt.Fprintf(c, "GET /metrics HTTP/1.1\r\nHost: localhost\r\n%s\r\n\r\n", bearer(token))
		response, err := http.ReadResponse(in, nil)
		r.Must(err)
		_, err = io.Copy(io.Discard, response.Body)
		r.Must(err)
		r.Must(response.Body.Close())
	}
	ask()
	return ask
}

const hooksOn = `hooks: {enabled: true, token: "hook-token-0123456789abcdef"}`

func TestConnectionsWithNoTokenTimeOut(t *testing.T) {
	r := start(t, hooksOn, func(t *timing) { t.handshake, t.write = time.Second, time.Second })
	ask, socket := r.holdAsOwner(), r.connect()
	held := map[string]net.Conn{}
	for _, way := range unauthenticatedRequests() {
		held[way] = r.hold(way)
	}
	for way, c := range held {
		r.expectClosed(c, way)
	}
	ask()
	socket.call("health", "{}")
}

func TestConnectionsWithNoTokenCannotCrowdOutTheOwners(t *testing.T) {
	const limit = 4
	r := start(t, hooksOn, func(t *timing) { t.handshake = time.Hour })
	ask, socket := r.holdAsOwner(), r.connect()
	r.server.unauthenticated.mu.Lock()
	r.server.unauthenticated.limit = limit
	r.server.unauthenticated.mu.Unlock()
	for _, way := range unauthenticatedRequests() {
		first := r.hold(way)
		for range limit {
			r.hold(way)
		}
		r.expectClosed(first, way)
		r.holdAsOwner()
	}
	ask()
	socket.call("health", "{}")
}

// connFrom is a connection from another machine.
type connFrom struct {
	net.Conn
	address string
	closed  bool
}

func (c *connFrom) RemoteAddr() net.Addr {
	return net.TCPAddrFromAddrPort(netip.MustParseAddrPort(c.address))
}

func (c *connFrom) Close() error {
	c.closed = true
	return nil
}

func TestTheAddressWithTheMostConnectionsLosesOne(t *testing.T) {
	s := newUnauthenticatedConns(3, timing{handshake: time.Hour})
	slow := &connFrom{address: "192.0.2.1:1"}
	s.track(slow, http.StateNew)
	for i := range 50 {
		s.track(&connFrom{address: fmt.Sprintf("[2001:db8::%x]:1", i)}, http.StateNew)
	}
	if slow.closed || len(s.open) != 3 {
		t.Errorf("%d are open; the one that came first and alone was closed: %v", len(s.open), slow.closed)
	}
}
