package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"
	"github.com/tidwall/gjson"

	"chela/internal/api/protocol"
	"chela/internal/base/clock"
	"chela/internal/base/notify"
	"chela/internal/base/texts"
)

// maxBuffered is how far a client may fall behind before it is disconnected.
const maxBuffered = 50 << 20

// conn is one WebSocket client. Frames for it are queued, so a sender never waits for a slow client.
type conn struct {
	server *Server
	socket *websocket.Conn
	remote string
	// ctx ends with the connection.
	ctx    context.Context
	cancel context.CancelFunc

	// Set by the handshake.
	identity

	followedSession string // The key of the session that the web app shows. hub.mu guards it.

	openRequests atomic.Int32 // Requests that have been read and not yet answered.
	handlers     sync.WaitGroup
	subscribed   atomic.Bool // The client has asked for sessions.changed events.
	savingConfig atomic.Bool // The client waits to hear whether the config was saved.
	importData   []byte      // The parts of an import received so far. Only ordered requests use it.

	mu       sync.Mutex
	queue    []outgoingFrame
	buffered int
	seq      int
	closing  *websocket.CloseError // The close frame, which is sent once the queue is empty.
	wake     chan struct{}
}

// outgoingFrame is a frame in two parts, so that all clients can share the payload of an event.
type outgoingFrame struct{ head, payload []byte }

// netConnKey finds the network connection in the context of a request.
type netConnKey struct{}

func netConnOf(r *http.Request) net.Conn {
	netConn, _ := r.Context().Value(netConnKey{}).(net.Conn)
	return netConn
}

func (s *Server) serveSocket(w http.ResponseWriter, r *http.Request) {
	s.sockets.Add(1)
	defer s.sockets.Done()
	socket, err := websocket.Accept(w, r, &websocket.AcceptOptions{InsecureSkipVerify: true}) // checkOrigin has already run.
	if err != nil {
		return
	}
	socket.SetReadLimit(-1) // readFrame applies the size limits, and tells the client which one it exceeded.
	c := &conn{server: s, socket: socket, remote: r.RemoteAddr, wake: make(chan struct{}, 1)}
	c.ctx, c.cancel = context.WithCancel(s.ctx)
	netConn := netConnOf(r)
	defer s.unauthenticated.untrack(netConn)
	// Closing the network connection is the only way to stop the library from waiting for the answer to a close frame.
	defer context.AfterFunc(c.ctx, func() { _ = netConn.Close() })()
	var writer sync.WaitGroup
	defer writer.Wait()
	writer.Go(c.writeLoop)
	defer s.hub.remove(c)
	if c.handshake() {
		s.unauthenticated.untrack(netConn)
		c.serve()
	}
	c.close(websocket.StatusNormalClosure, "")
}

// readFrame returns the next request. After an error the connection is closing.
func (c *conn) readFrame(limit int, refusal string) (frame protocol.Frame, err error) {
	_, reader, err := c.socket.Reader(c.ctx)
	var data []byte
	if err == nil {
		data, err = io.ReadAll(io.LimitReader(reader, int64(min(limit, 1<<30))+1))
	}
	switch {
	case err != nil:
		c.cancel()
		return frame, err
	case len(data) > limit:
		c.respond(gjson.GetBytes(data, "id").Str, nil, badRequest("%s", refusal))
		c.close(websocket.StatusMessageTooBig, refusal)
		return frame, errors.New(refusal)
	}
	if json.Unmarshal(data, &frame) != nil {
		frame = protocol.Frame{ID: gjson.GetBytes(data, "id").Str} // A frame without a type is rejected later.
	}
	return frame, nil
}

// respond answers a request. A failed run has both a payload and an error.
func (c *conn) respond(id string, payload any, err error) {
	response := struct {
		Type    string          `json:"type"`
		ID      string          `json:"id"`
		OK      bool            `json:"ok"`
		Payload any             `json:"payload,omitempty"`
		Error   *protocol.Error `json:"error,omitempty"`
	}{Type: "res", ID: id, OK: err == nil, Payload: payload}
	if err != nil {
		response.Error = protocol.ErrorOf(err)
		response.Error.Message = c.server.app.Secrets.Mask(response.Error.Message)
	}
	data, err := texts.JSON(response)
	if err != nil {
		c.respond(id, nil, fmt.Errorf("the answer cannot be encoded: %w", err))
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.enqueue(outgoingFrame{head: data})
}

// emit sends an event whose payload is JSON already.
func (c *conn) emit(name string, payload []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.seq++
	c.enqueue(outgoingFrame{fmt.Appendf(nil, `{"type":"event","event":%q,"seq":%d,"payload":`, name, c.seq), payload})
}

// encode returns a payload as JSON. A payload that cannot be encoded becomes null, which keeps its frame valid.
func encode(payload any) []byte {
	data, err := texts.JSON(payload)
	if err != nil {
		return []byte("null")
	}
	return data
}

// enqueue queues a frame, or disconnects a client that has fallen too far behind. The caller holds c.mu.
func (c *conn) enqueue(frame outgoingFrame) {
	switch {
	case c.closing != nil, c.ctx.Err() != nil:
	case c.buffered > maxBuffered:
		c.server.metrics.add(1, "slow_clients")
		c.cancel()
	default:
		c.queue, c.buffered = append(c.queue, frame), c.buffered+len(frame.head)+len(frame.payload)
		notify.Wake(c.wake)
	}
}

// close ends the connection after the frames that are queued.
func (c *conn) close(code websocket.StatusCode, reason string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closing == nil {
		c.closing = &websocket.CloseError{Code: code, Reason: reason}
	}
	notify.Wake(c.wake)
}

func (c *conn) isClosing() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.closing != nil
}

// closeForShutdown ends the connection at shutdown, once its requests have been answered.
func (c *conn) closeForShutdown(ctx context.Context) {
	for c.openRequests.Load() > 0 && clock.Sleep(ctx, 5*time.Millisecond) {
		continue
	}
	c.emit("shutdown", encode(object{"reason": "the gateway is stopping"}))
	c.close(websocket.StatusServiceRestart, "the gateway is stopping")
}

// writeLoop sends the queued frames and a regular tick event until the connection ends.
func (c *conn) writeLoop() {
	defer func() { _ = c.socket.CloseNow() }()
	defer c.cancel()
	ticks := time.NewTicker(c.server.opts.timing.tick)
	defer ticks.Stop()
	for {
		select {
		case <-c.ctx.Done():
			return
		case now := <-ticks.C:
			c.emit("tick", encode(object{"ts": now.UnixMilli()}))
		case <-c.wake:
		}
		c.mu.Lock()
		batch, closing := c.queue, c.closing
		c.queue = nil
		c.mu.Unlock()
		for _, frame := range batch {
			if c.writeFrame(frame) != nil {
				return
			}
		}
		if closing != nil {
			if closing.Code == websocket.StatusServiceRestart { // an idle client may never answer
				defer time.AfterFunc(shutdownGrace/10, c.cancel).Stop()
			}
			_ = c.socket.Close(closing.Code, closing.Reason)
			return
		}
	}
}

func (c *conn) writeFrame(frame outgoingFrame) error {
	ctx, cancel := context.WithTimeout(c.ctx, c.server.opts.timing.write)
	defer cancel()
	data := frame.head
	if frame.payload != nil {
		data = append(append(data, frame.payload...), '}')
	}
	err := c.socket.Write(ctx, websocket.MessageText, data)
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		c.server.metrics.add(1, "slow_clients")
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.buffered -= len(frame.head) + len(frame.payload)
	return err
}
