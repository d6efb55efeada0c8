package mcp

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"chela/internal/base/texts"
	"chela/internal/config"
	"chela/internal/host/child"
)

const (
	firstRetry   = 250 * time.Millisecond
	longestRetry = 30 * time.Second
	shortPause   = 2 * time.Second // a call sits out a pause up to this long, rather than fail
)

var (
	errTimeout = errors.New("it did not answer")
	errClosed  = errors.New("it is being shut down or replaced")
)

// options are the settings that can change under a live connection.
type options struct {
	config.MCPServer
	idle time.Duration
}

// server is one configured server, connected or not.
type server struct {
	manager    *Manager
	name, file string
	at         endpoint
	options    atomic.Pointer[options]

	mu       sync.Mutex
	record   record
	stamp    string
	link     *link    // nil unless connected
	dialing  *dialing // nil unless connecting
	failure  error    // of the last try
	failures int
	retryAt  time.Time
	told     string
	retired  bool
}

// dialing is one try at connecting, which everyone who needs the server waits for.
type dialing struct {
	began  time.Time
	cancel context.CancelFunc
	done   chan struct{}
	err    error
}

// dial returns the try in progress, or starts one. During the pause after a failure it returns nil.
// The caller holds the lock.
func (s *server) dial() *dialing {
	if s.dialing != nil || s.retired || time.Now().Before(s.retryAt) {
		return s.dialing
	}
	ctx, cancel := context.WithCancel(s.manager.life)
	try := &dialing{began: time.Now(), cancel: cancel, done: make(chan struct{})}
	if !s.manager.spawn(func() { s.serve(ctx, try) }) {
		cancel()
		return nil
	}
	s.dialing = try
	return try
}

// serve owns a connection from the first try to its end.
func (s *server) serve(ctx context.Context, try *dialing) {
	defer try.cancel()
	l, tools, err := s.connect(ctx)
	if err == nil {
		s.remember(tools)
	}
	s.mu.Lock()
	s.dialing, s.failure = nil, nil
	if err != nil {
		try.err, s.failure = err, s.redact(err)
		s.retryAt = time.Now().Add(doubled(firstRetry, s.failures, longestRetry))
		s.failures++
	} else {
		s.link, s.failures, l.used = l, 0, time.Now()
	}
	s.mu.Unlock()
	close(try.done)
	if err == nil {
		s.tend(ctx, l)
		s.drop(l)
		l.close()
	}
}

// tend follows changes to the tool list until the link is lost, idle or no longer wanted.
func (s *server) tend(ctx context.Context, l *link) {
	for {
		wait, done := s.idleness(l)
		if done {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-l.lost:
			return
		case <-l.deaf:
			s.drop(l)
		case <-l.nudge:
		case <-time.After(wait):
		case <-l.changed:
			_ = s.relist(ctx, l)   // the old list stands
			time.Sleep(firstRetry) // so that a server cannot keep us busy
		}
	}
}

// idleness says whether the link is done with, and otherwise when to look again.
func (s *server) idleness(l *link) (wait time.Duration, done bool) {
	idle := s.options.Load().idle
	s.mu.Lock()
	defer s.mu.Unlock()
	// The first second belongs to whoever asked for the connection, and has yet to take it.
	left := max(idle, time.Second) - time.Since(l.used)
	if l.users == 0 && (s.link != l || s.retired || (idle > 0 && left <= 0)) {
		if s.link == l {
			s.link = nil
		}
		return 0, true
	}
	if left <= 0 {
		return time.Minute, false
	}
	return min(left, time.Minute), false
}

func (s *server) relist(ctx context.Context, l *link) error {
	ctx, cancel := context.WithTimeout(ctx, config.Milliseconds(s.options.Load().ConnectionTimeoutMs))
	defer cancel()
	defer child.IfStuck(ctx, shortPause, l.cut)()
	tools, err := list(ctx, l.session, s.manager.secrets)
	if err == nil {
		s.remember(tools)
	}
	return err
}

// acquire returns a connection, which stays open until it is released.
func (s *server) acquire(ctx context.Context) (*link, error) {
	for range 3 {
		s.mu.Lock()
		if l := s.link; l != nil {
			l.users++
			s.mu.Unlock()
			return l, nil
		}
		try, pause, failure := s.dial(), time.Until(s.retryAt), s.failure
		closed := s.retired || s.manager.life.Err() != nil
		s.mu.Unlock()
		var ready <-chan struct{}
		var due <-chan time.Time
		switch {
		case closed:
			return nil, errClosed
		case try != nil:
			ready = try.done
		case pause > shortPause:
			return nil, fmt.Errorf("%w; it can be tried again in %v", failure, pause.Round(time.Second))
		default:
			due = time.After(pause)
		}
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-due:
		case <-ready:
			if try.err != nil {
				return nil, try.err
			}
		}
	}
	return nil, errors.New("it hangs up as soon as it is connected")
}

func (s *server) release(l *link) {
	s.mu.Lock()
	defer s.mu.Unlock()
	l.users--
	l.used = time.Now()
	signal(l.nudge)
}

// drop makes the next call connect afresh. Calls in progress keep the link until they end.
func (s *server) drop(l *link) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.link == l {
		s.link = nil
	}
	signal(l.nudge)
}

func (s *server) retire() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.retired = true
	if s.dialing != nil {
		s.dialing.cancel()
	}
	if s.link != nil {
		signal(s.link.nudge)
	}
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// redact makes an error fit to show. Some services keep the key in the address's path.
func (s *server) redact(err error) error {
	text := err.Error()
	if address, bad := url.Parse(s.at.URL); bad == nil && len(address.RequestURI()) > len("/v1/mcp/") {
		text = strings.ReplaceAll(text, address.RequestURI(), "/…")
	}
	return errors.New(texts.Head(s.manager.secrets.Mask(text), 4000))
}
