package gateway

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/coder/websocket"

	"chela/internal/api"
	"chela/internal/api/protocol"
	"chela/internal/base/notify"
	"chela/internal/core/event"
)

// hub converts each of the app's events to the protocol's form once, and sends it to the clients.
type hub struct {
	bus *event.Bus

	mu     sync.Mutex
	events *event.Subscription
	conns  map[*conn]bool
	closed bool
	runs   map[string]*runStream
	held   map[string]*heldEvents // by input id
	// textPending wakes run when another goroutine has buffered text that is not yet due to be sent.
	textPending chan struct{}
}

// heldEvents are the events of an input that are kept back until the input's sender has had its response.
type heldEvents struct {
	holders int
	events  []event.Event
}

func newHub(bus *event.Bus) *hub {
	return &hub{bus: bus, events: bus.Subscribe(""), conns: map[*conn]bool{}, runs: map[string]*runStream{},
		held: map[string]*heldEvents{}, textPending: make(chan struct{}, 1)}
}

func (h *hub) run(ctx context.Context) {
	var due <-chan time.Time
	for {
		h.mu.Lock()
		events := h.events
		h.mu.Unlock()
		select {
		case <-ctx.Done():
			events.Close()
			return
		case <-events.Ready():
		case <-h.textPending:
		case <-due:
			due = nil
		}
		h.mu.Lock()
		h.drainEvents()
		if h.sendDueText(time.Now()) && due == nil {
			due = time.After(textInterval)
		}
		h.mu.Unlock()
	}
}

// catchUp queues every event published so far, so that a response sent next comes after them.
func (h *hub) catchUp() {
	h.lockAndCatchUp()
	defer h.mu.Unlock()
}

// lockAndCatchUp locks h.mu and queues every event that has been published so far. The caller must unlock h.mu.
func (h *hub) lockAndCatchUp() {
	h.mu.Lock()
	h.drainEvents()
	notify.Wake(h.textPending)
}

// drainEvents handles all the events that wait in the subscription. The caller holds h.mu.
func (h *hub) drainEvents() {
	batch, err := h.events.Take()
	if err != nil { // Events were lost. Clients are disconnected, so that they reconnect and read the current state.
		h.events.Close()
		h.events = h.bus.Subscribe("")
		clear(h.runs)
		for c := range h.conns {
			c.close(websocket.StatusTryAgainLater, "events were lost; connect again")
		}
	}
	for _, e := range batch {
		h.route(e)
	}
}

func (h *hub) route(e event.Event) {
	for _, id := range []string{e.RunID, e.InputID} {
		if held := h.held[id]; held != nil {
			held.events = append(held.events, e)
			return
		}
	}
	h.sendEvent(e)
}

// holdEvents keeps back the events of an input until release.
func (h *hub) holdEvents(inputID string) (release func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	held := h.held[inputID]
	if held == nil {
		held = &heldEvents{}
		h.held[inputID] = held
	}
	held.holders++
	return func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		if held.holders--; held.holders > 0 {
			return
		}
		delete(h.held, inputID)
		for _, e := range held.events {
			h.route(e)
		}
		notify.Wake(h.textPending)
	}
}

// add registers a client and calls greet before any event is sent to it. It reports false if the gateway is stopping.
func (h *hub) add(c *conn, greet func()) bool {
	h.lockAndCatchUp() // Earlier events are not sent to the new client.
	defer h.mu.Unlock()
	if !h.closed {
		h.conns[c] = true
		greet()
	}
	return !h.closed
}

func (h *hub) remove(c *conn) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.conns, c)
}

func (h *hub) clients() []*conn {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Collect(maps.Keys(h.conns))
}

// close stops the hub from accepting clients, and returns the connected ones.
func (h *hub) close() []*conn {
	h.lockAndCatchUp()
	h.closed = true
	h.mu.Unlock()
	return h.clients()
}

// broadcast sends an event to each client that may read it and that wants accepts. A nil wants accepts every client.
// The caller holds h.mu.
func (h *hub) broadcast(name string, payload object, wants func(*conn) bool) {
	var data []byte
	for c := range h.conns {
		if !c.scopes.Allow(api.Read) || c.hasCapability(protocol.CapQuiet) || wants != nil && !wants(c) {
			continue
		}
		if data == nil {
			data = encode(payload)
		}
		c.emit(name, data)
	}
}

// sessionChanged sends sessions.changed to the clients that have subscribed to it.
func (h *hub) sessionChanged(key, reason string) {
	h.lockAndCatchUp()
	defer h.mu.Unlock()
	h.announceChange(key, reason)
}

func (h *hub) announceChange(key, reason string) {
	h.broadcast("sessions.changed", object{"sessionKey": key, "reason": reason, "ts": time.Now().UnixMilli()},
		func(c *conn) bool { return c.subscribed.Load() })
}

// relayChanges tells the web app to read again whenever changed is notified, until ctx ends.
func (h *hub) relayChanges(ctx context.Context, changed *notify.Signal) {
	for next := changed.Next(); ; {
		select {
		case <-ctx.Done():
			return
		case <-next:
		}
		next = changed.Next()
		h.mu.Lock()
		h.broadcast("chela.changed", object{}, isWebApp)
		h.mu.Unlock()
	}
}

// runningRuns returns the id of each session's run in progress, by session key.
func (h *hub) runningRuns() map[string]string {
	h.lockAndCatchUp()
	defer h.mu.Unlock()
	runs := map[string]string{}
	for id, run := range h.runs {
		if run.started {
			runs[run.key] = id
		}
	}
	return runs
}
