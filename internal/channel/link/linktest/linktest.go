// Package linktest has what the fakes of WebSocket platforms share, and a receiver that tests can steer.
package linktest

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/coder/websocket"

	"chela/internal/channel"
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

// Peer is a fake's end of a WebSocket. Sending to it never waits.
type Peer struct {
	*websocket.Conn
	out chan any
}

// Accept takes a WebSocket, and calls serve with it.
func Accept(w http.ResponseWriter, r *http.Request, options *websocket.AcceptOptions, serve func(*Peer)) {
	conn, err := websocket.Accept(w, r, options)
	if err != nil {
		return
	}
	p, done := &Peer{conn, make(chan any, 4096)}, make(chan struct{})
	go func() {
		for {
			select {
			case <-done:
				return
			case next := <-p.out:
				if code, ok := next.(websocket.StatusCode); ok {
					_ = conn.Close(code, "")
				} else if data, err := json.Marshal(next); err == nil {
					_ = conn.Write(context.Background(), websocket.MessageText, data)
				}
			}
		}
	}()
	serve(p)
	close(done)
	_ = conn.CloseNow()
}

// Send queues a value for JSON, or a websocket.StatusCode to close with.
func (p *Peer) Send(value any) { p.out <- value }

// Inbox is a channel.Inbox that keeps what it is given.
type Inbox struct {
	Taken chan channel.Message
	Logs  chan string
	// Gate, if set, is what each Take waits for and returns.
	Gate chan error

	mu    sync.Mutex
	signs int
}

// NewInbox makes an empty Inbox.
func NewInbox() *Inbox {
	return &Inbox{Taken: make(chan channel.Message, 1000), Logs: make(chan string, 1000)}
}

// Start calls Receive in the background, until the test ends at the latest.
func (i *Inbox) Start(t testing.TB, adapter channel.Adapter) <-chan error {
	ended := make(chan error, 1)
	var running sync.WaitGroup
	running.Go(func() { ended <- adapter.Receive(t.Context(), i) })
	t.Cleanup(running.Wait)
	return ended
}

// Take implements channel.Inbox.
func (i *Inbox) Take(ctx context.Context, m channel.Message) error {
	if i.Taken <- m; i.Gate == nil {
		return nil
	}
	select {
	case err := <-i.Gate:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Alive implements channel.Inbox.
func (i *Inbox) Alive() {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.signs++
}

// Signs counts the signs of life.
func (i *Inbox) Signs() int {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.signs
}

// Log implements channel.Inbox.
func (i *Inbox) Log(message string, args ...any) { i.Logs <- fmt.Sprint(message, args) }

// Commands implements channel.Inbox.
func (i *Inbox) Commands() []channel.Command {
	return []channel.Command{{Name: "model", Description: "Choose a model", TakesArgs: true}, {Name: "new"}}
}
