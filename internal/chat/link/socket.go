package link

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptrace"
	"sync"
	"time"

	"github.com/coder/websocket"
)

const (
	// Patience is how long a platform may take over a handshake, or a request that carries no file.
	Patience = 20 * time.Second

	goodbye    = time.Second // for the closing handshake, which a half-open socket never finishes
	frameBytes = 16 << 20
	queued     = 256
)

// Socket is a WebSocket that carries JSON.
type Socket struct {
	conn  *websocket.Conn
	close func()
}

// Dial connects. code is what the socket will be closed with.
func Dial(ctx context.Context, client *http.Client, address string, code websocket.StatusCode) (*Socket, error) {
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	var raw net.Conn
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) { raw = info.Conn }})
	conn, _, err := websocket.Dial(ctx, address, &websocket.DialOptions{HTTPClient: client}) //nolint:bodyclose // the library closes it
	if err != nil {
		return nil, fmt.Errorf("the WebSocket cannot be opened: %w", withoutAddress(err))
	}
	conn.SetReadLimit(frameBytes)
	return &Socket{conn: conn, close: sync.OnceFunc(func() {
		if raw != nil {
			defer time.AfterFunc(goodbye, func() { _ = raw.Close() }).Stop()
		}
		_ = conn.Close(code, "") // closed, whatever it says
	})}, nil
}

// Close closes the socket, within about a second. It may be called again.
func (s *Socket) Close() { s.close() }

// Read waits for the next frame, until the socket is closed.
func (s *Socket) Read() ([]byte, error) {
	_, data, err := s.conn.Read(context.Background())
	return data, err
}

// Write sends value as JSON.
func (s *Socket) Write(value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	return s.conn.Write(ctx, websocket.MessageText, data)
}

// Ping returns once the other side has answered.
func (s *Socket) Ping(ctx context.Context) error { return s.conn.Ping(ctx) }

// Pump is the three jobs of a connection. They run side by side, so that a slow Handle does not keep
// signs of life from being sent or seen.
type Pump[T any] struct {
	// Read reads the socket and puts what is to be handled. It returns nil to end in good order.
	Read func(put func(T)) error
	// Watch returns once the connection seems dead, or ctx ends.
	Watch func(ctx context.Context) error
	// Handle runs on the goroutine of Run, for one thing at a time.
	Handle func(T) error
}

// Run returns with the socket closed. What was read before a connection failed is still handled, since
// the platform may not bring it again; only an error of Handle or the end of ctx cuts that short.
func (p Pump[T]) Run(ctx context.Context, s *Socket) error {
	live, fail := context.WithCancelCause(ctx)
	var jobs sync.WaitGroup
	defer jobs.Wait()
	defer fail(nil)

	queue := make(chan T, queued)
	jobs.Go(func() {
		<-live.Done()
		s.Close()
	})
	jobs.Go(func() { fail(p.Watch(live)) })
	jobs.Go(func() {
		defer close(queue)
		if err := p.Read(func(item T) {
			if live.Err() == nil { // nothing may follow one that was left out
				select {
				case queue <- item:
				case <-live.Done():
				}
			}
		}); err != nil {
			fail(err)
		}
	})
	for item := range queue {
		if ctx.Err() != nil {
			break
		} else if err := p.Handle(item); err != nil {
			return err
		}
	}
	return cmp.Or(ctx.Err(), context.Cause(live))
}
