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

	"chela/internal/base/notify"
	"chela/internal/base/secret"
	"chela/internal/base/texts"
	"chela/internal/config"
	"chela/internal/host/child"
)

const (
	firstRetry   = 250 * time.Millisecond
	longestRetry = 30 * time.Second
	shortPause   = 2 * time.Second // a call waits through a retry delay up to this long instead of failing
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

// server is one server, connected or not.
type server struct {
	manager  *Manager
	name     string
	file     string // its cache; empty for a server that a client has attached
	endpoint endpoint
	options  atomic.Pointer[options]

	mu          sync.Mutex
	cache       cacheEntry
	fingerprint string
	conn        *connection  // nil unless connected
	dialing     *dialAttempt // nil unless connecting
	failure     error        // of the last try
	failures    int
	retryAt     time.Time
	reported    string
	retired     bool
}

// dialAttempt is one attempt to connect. Every caller that needs the server waits for the same attempt.
type dialAttempt struct {
	began  time.Time
	cancel context.CancelFunc
	done   chan struct{}
	err    error
}

// dial returns the attempt in progress, or starts one. It returns nil during the delay after a failure. The caller
// holds the lock.
func (s *server) dial() *dialAttempt {
	if s.dialing != nil || s.retired || time.Now().Before(s.retryAt) {
		return s.dialing
	}
	ctx, cancel := context.WithCancel(s.manager.life)
	try := &dialAttempt{began: time.Now(), cancel: cancel, done: make(chan struct{})}
	if !s.manager.spawn(func() { s.serve(ctx, try) }) {
		cancel()
		return nil
	}
	s.dialing = try
	return try
}

// serve makes a connection and looks after it until it ends.
func (s *server) serve(ctx context.Context, try *dialAttempt) {
	defer try.cancel()
	conn, tools, err := s.connect(ctx)
	if err == nil {
		s.cacheTools(tools)
	}
	s.mu.Lock()
	s.dialing, s.failure = nil, nil
	if err != nil {
		try.err, s.failure = err, s.redact(err)
		s.retryAt = time.Now().Add(backoff(firstRetry, s.failures, longestRetry))
		s.failures++
		if needsSignIn(err) {
			s.loadCache()
			s.failure, s.cache.Refused = err, time.Now()
			s.saveCache()
		}
	} else {
		s.conn, s.failures, s.reported, conn.used = conn, 0, "", time.Now()
	}
	s.mu.Unlock()
	close(try.done)
	if err == nil {
		s.monitor(ctx, conn)
		s.drop(conn)
		conn.close()
	}
}

// monitor follows changes to the tool list until the connection is lost, idle or no longer wanted.
func (s *server) monitor(ctx context.Context, conn *connection) {
	for {
		wait, done := s.checkIdle(conn)
		if done {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-conn.lost:
			return
		case <-conn.streamLost:
			s.drop(conn)
		case <-conn.wake:
		case <-time.After(wait):
		case <-conn.changed:
			_ = s.relist(ctx, conn) // on failure the old list is kept
			time.Sleep(firstRetry)  // so that a server cannot keep us busy
		}
	}
}

// checkIdle reports whether the connection should be closed, and otherwise how long to wait before checking again.
func (s *server) checkIdle(conn *connection) (wait time.Duration, done bool) {
	idle := s.options.Load().idle
	s.mu.Lock()
	defer s.mu.Unlock()
	// A new connection stays open for at least a second, so that the caller who asked for it can take it.
	left := max(idle, time.Second) - time.Since(conn.used)
	if conn.users == 0 && (s.conn != conn || s.retired || (idle > 0 && left <= 0)) {
		if s.conn == conn {
			s.conn = nil
		}
		return 0, true
	}
	if left <= 0 {
		return time.Minute, false
	}
	return min(left, time.Minute), false
}

func (s *server) relist(ctx context.Context, conn *connection) error {
	ctx, cancel := context.WithTimeout(ctx, config.Milliseconds(s.options.Load().ConnectionTimeoutMs))
	defer cancel()
	defer child.IfStuck(ctx, shortPause, conn.abort)()
	tools, err := list(ctx, conn.session, s.manager.secrets)
	if err == nil {
		s.cacheTools(tools)
	}
	return err
}

// acquire returns a connection, which stays open until it is released.
func (s *server) acquire(ctx context.Context) (*connection, error) {
	for range 3 {
		s.mu.Lock()
		if conn := s.conn; conn != nil {
			conn.users++
			s.mu.Unlock()
			return conn, nil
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

func (s *server) release(conn *connection) {
	s.mu.Lock()
	defer s.mu.Unlock()
	conn.users--
	conn.used = time.Now()
	notify.Wake(conn.wake)
}

// drop makes the next call open a new connection. Calls in progress keep the old one until they end.
func (s *server) drop(conn *connection) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.conn == conn {
		s.conn = nil
	}
	notify.Wake(conn.wake)
}

func (s *server) retire() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.retired = true
	if s.dialing != nil {
		s.dialing.cancel()
	}
	if s.conn != nil {
		notify.Wake(s.conn.wake)
	}
}

func (s *server) redact(err error) error { return redact(err, s.endpoint.URL, s.manager.secrets) }

// redact removes secrets from an error. It hides a long URL path too, because some services put the key there.
func redact(err error, serverURL string, secrets *secret.Set) error {
	text := err.Error()
	if address, bad := url.Parse(serverURL); bad == nil && len(address.RequestURI()) > len("/v1/mcp/") {
		text = strings.ReplaceAll(text, address.RequestURI(), "/…")
	}
	return errors.New(texts.Head(secrets.Mask(text), 4000))
}
