package linktest

import (
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"sync"
	"testing"

	"github.com/coder/websocket"
)

// Host is a fake's server, its open WebSockets, and the lock that guards all of the fake.
type Host struct {
	Server
	sync.Mutex
	// Peers are the open sockets. The fake sets one to true once it is to get events.
	Peers map[*Peer]bool
}

// Start serves until the test ends.
func (h *Host) Start(t testing.TB, network Network, handler http.Handler) {
	h.Peers = map[*Peer]bool{}
	h.Server = network(t, handler)
	t.Cleanup(h.Drop)
}

// Locked calls do with the lock held.
func (h *Host) Locked(do func()) {
	h.Lock()
	defer h.Unlock()
	do()
}

// Drop implements channeltest.Fake.
func (h *Host) Drop() {
	var open []*Peer
	h.Locked(func() { open = slices.Collect(maps.Keys(h.Peers)) })
	for _, p := range open {
		_ = p.CloseNow()
	}
}

// Connections implements channeltest.Fake.
func (h *Host) Connections() (n int) {
	h.Locked(func() { n = len(h.Peers) })
	return n
}

// Close implements channeltest.Fake.
func (h *Host) Close() {
	h.Drop()
	h.Stop()
}

// Peer is a fake's end of a WebSocket. Sending to it never waits.
type Peer struct {
	*websocket.Conn
	out chan any
}

// Accept takes a WebSocket, and calls serve with it.
func (h *Host) Accept(w http.ResponseWriter, r *http.Request, options *websocket.AcceptOptions, serve func(*Peer)) {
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
				} else if data, ok := next.([]byte); ok {
					_ = conn.Write(context.Background(), websocket.MessageBinary, data)
				} else if data, err := json.Marshal(next); err == nil {
					_ = conn.Write(context.Background(), websocket.MessageText, data)
				}
			}
		}
	}()
	h.Locked(func() { h.Peers[p] = false })
	serve(p)
	h.Locked(func() { delete(h.Peers, p) })
	close(done)
	_ = conn.CloseNow()
}

// Send queues a value for JSON, the bytes of a binary message, or a websocket.StatusCode to close with.
func (p *Peer) Send(value any) { p.out <- value }
