// Package linktest has what the fakes of WebSocket platforms share, and a receiver that tests can steer.
package linktest

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
)

// Server is a running fake.
type Server struct {
	URL    string
	Client *http.Client
	Stop   func()
}

// Network starts a server that ends with the test.
type Network func(testing.TB, http.Handler) Server

// Loopback is the Network of real sockets.
func Loopback(t testing.TB, handler http.Handler) Server {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return Server{server.URL, server.Client(), server.Close}
}

// Memory is the Network for testing/synctest, whose clock stands still while a real socket is read.
// Its client reaches this server whatever host it is given.
func Memory(t testing.TB, handler http.Handler) Server {
	listener, server := pipes{make(chan net.Conn), make(chan struct{})}, &http.Server{Handler: handler}
	go func() { _ = server.Serve(listener) }()
	client := &http.Client{Transport: &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
		near, far := net.Pipe()
		select {
		case listener.accepted <- far:
			return near, nil
		case <-listener.closed:
			return nil, net.ErrClosed
		}
	}}}
	stop := func() { _ = server.Close() }
	t.Cleanup(stop)
	return Server{"http://platform.invalid", client, stop}
}

type pipes struct {
	accepted chan net.Conn
	closed   chan struct{}
}

func (p pipes) Addr() net.Addr { return &net.TCPAddr{} }
func (p pipes) Close() error   { close(p.closed); return nil }

func (p pipes) Accept() (net.Conn, error) {
	select {
	case conn := <-p.accepted:
		return conn, nil
	case <-p.closed:
		return nil, net.ErrClosed
	}
}
