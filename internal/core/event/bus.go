package event

import (
	"context"
	"errors"
	"sync"

	"chela/internal/base/notify"
)

// A subscriber may fall this far behind before it is disconnected.
const (
	maxBacklog      = 16384
	maxBacklogBytes = 32 << 20
)

// ErrTooSlow ends a subscription whose reader fell too far behind. The reader can get what it missed from the store,
// which has the transcript and every outcome.
var ErrTooSlow = errors.New("the reader fell too far behind the events")

// Bus hands events to subscribers. The zero Bus is ready for use.
type Bus struct {
	mu   sync.RWMutex
	subs map[string]map[*Subscription]bool // by session key; "" is every session
}

// Publish queues e for its subscribers and returns at once.
func (b *Bus) Publish(e Event) {
	b.mu.RLock()
	defer b.mu.RUnlock()
	for s := range b.subs[e.SessionKey] {
		s.add(e)
	}
	if e.SessionKey == "" {
		return
	}
	for s := range b.subs[""] {
		s.add(e)
	}
}

// Subscribe follows one session, or all of them if sessionKey is "". Close it when done.
func (b *Bus) Subscribe(sessionKey string) *Subscription {
	s := &Subscription{bus: b, key: sessionKey, ready: make(chan struct{}, 1)}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.subs == nil {
		b.subs = map[string]map[*Subscription]bool{}
	}
	if b.subs[sessionKey] == nil {
		b.subs[sessionKey] = map[*Subscription]bool{}
	}
	b.subs[sessionKey][s] = true
	return s
}

// Subscription is a bounded queue of events for one reader.
type Subscription struct {
	bus   *Bus
	key   string
	ready chan struct{}

	mu      sync.Mutex
	backlog []Event
	piece   []byte // the text of the last event in backlog, while more pieces are joined to it
	bytes   int
	tooSlow bool
}

// add joins neighbouring pieces of text, so that a slow reader gets fewer and larger ones.
func (s *Subscription) add(e Event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.bytes += e.size()
	last := len(s.backlog) - 1
	switch {
	case s.tooSlow, last >= maxBacklog, last >= 0 && s.bytes > maxBacklogBytes:
		s.tooSlow, s.backlog, s.piece = true, nil, nil
	case last >= 0 && (e.Kind == Text || e.Kind == Thinking) && s.backlog[last].Kind == e.Kind && s.backlog[last].RunID == e.RunID:
		s.piece = append(s.piece, e.Text...)
	default:
		s.flushPiece()
		s.backlog = append(s.backlog, e)
	}
	notify.Wake(s.ready)
}

func (s *Subscription) flushPiece() {
	if len(s.piece) > 0 {
		s.backlog[len(s.backlog)-1].Text += string(s.piece)
		s.piece = nil
	}
}

func (e Event) size() int {
	size := len(e.Text)
	if e.Call != nil {
		size += len(e.Call.Arguments)
	}
	if e.Resolution != nil {
		size += len(e.Resolution.Request.Command)
	}
	if e.Outcome != nil {
		size += len(e.Outcome.Reply)
	}
	if e.Result != nil {
		for _, b := range e.Result.Content {
			size += len(b.Text) + len(b.Data)
		}
	}
	return size
}

// Take returns the events that are waiting, which may be none.
func (s *Subscription) Take() ([]Event, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.tooSlow {
		return nil, ErrTooSlow
	}
	s.flushPiece()
	events := s.backlog
	s.backlog, s.bytes = nil, 0
	return events, nil
}

// Ready signals that Take may have something.
func (s *Subscription) Ready() <-chan struct{} { return s.ready }

// Next waits for events and returns all that are waiting.
func (s *Subscription) Next(ctx context.Context) ([]Event, error) {
	for {
		if events, err := s.Take(); len(events) > 0 || err != nil {
			return events, err
		}
		select {
		case <-s.ready:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// Close ends the subscription.
func (s *Subscription) Close() {
	s.bus.mu.Lock()
	defer s.bus.mu.Unlock()
	delete(s.bus.subs[s.key], s)
	if len(s.bus.subs[s.key]) == 0 {
		delete(s.bus.subs, s.key)
	}
}
