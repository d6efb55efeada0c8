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
	// Timeout is how long a platform may take over a handshake, or over a request that carries no file.
	Timeout = 20 * time.Second

	closeTimeout  = time.Second // for the closing handshake, which a half-open socket never finishes
	maxFrameBytes = 16 << 20
	queueSize     = 256
)

// Socket is a WebSocket to a platform.
type Socket struct {
	conn  *websocket.Conn
	close func()
}

// Dial connects. code is what the socket will be closed with.
func Dial(ctx context.Context, client *http.Client, address string, code websocket.StatusCode) (*Socket, error) {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	var raw net.Conn
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) { raw = info.Conn }})
	conn, _, err := websocket.Dial(ctx, address, &websocket.DialOptions{HTTPClient: client}) //nolint:bodyclose // the library closes it
	if err != nil {
		return nil, fmt.Errorf("the WebSocket cannot be opened: %w", WithoutAddress(err))
	}
	conn.SetReadLimit(maxFrameBytes)
	return &Socket{conn: conn, close: sync.OnceFunc(func() {
		if raw != nil {
			defer time.AfterFunc(closeTimeout, func() { _ = raw.Close() }).Stop()
		}
		_ = conn.Close(code, "") // the socket is closed even if this fails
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
	return s.write(websocket.MessageText, data)
}

// WriteBinary sends data as a binary message.
func (s *Socket) WriteBinary(data []byte) error { return s.write(websocket.MessageBinary, data) }

func (s *Socket) write(kind websocket.MessageType, data []byte) error {
	ctx, cancel := context.WithTimeout(context.Background(), Timeout)
	defer cancel()
	return s.conn.Write(ctx, kind, data)
}

// Ping returns once the other side has answered.
func (s *Socket) Ping(ctx context.Context) error { return s.conn.Ping(ctx) }

// Pump holds the three jobs of a connection. They run concurrently, so that a slow Handle does not delay heartbeats.
type Pump[T any] struct {
	// Read reads the socket and calls put for each item that is to be handled. It returns nil for an orderly end.
	Read func(put func(T)) error
	// Watch returns once the connection seems dead, or ctx ends.
	Watch func(ctx context.Context) error
	// Handle runs on the goroutine of Run, for one item at a time.
	Handle func(T) error
}

// Run runs the jobs until the connection ends, and closes the socket. Items that were read before a connection failed
// are still handled, since the platform may not deliver them again. Only an error from Handle or the end of ctx stops
// that.
func (p Pump[T]) Run(ctx context.Context, s *Socket) error {
	live, fail := context.WithCancelCause(ctx)
	var jobs sync.WaitGroup
	defer jobs.Wait()
	defer fail(nil)

	queue := make(chan T, queueSize)
	jobs.Go(func() {
		<-live.Done()
		s.Close()
	})
	jobs.Go(func() { fail(p.Watch(live)) })
	jobs.Go(func() {
		defer close(queue)
		if err := p.Read(func(item T) {
			if live.Err() == nil { // once an item has been dropped, all later ones must be dropped too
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
