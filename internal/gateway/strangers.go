package gateway

import (
	"net"
	"net/http"
	"net/netip"
	"sync"
	"time"
)

const (
	maxStrangers = 1024
	// loginTime is how long a connection from this machine is safe from being closed to make room.
	// The owner's programs share that address, and may open many connections in a burst.
	loginTime = 250 * time.Millisecond
)

// strangerLimit leaves most of the process's files to the owner's connections, chats and commands.
func strangerLimit() int { return int(max(min(maxStrangers, fileLimit()/4), 1)) }

// strangers bounds the connections that have shown no token, in number and in time. When there are
// too many, an old one is closed. Refusing the new one would let anyone keep the owner out.
type strangers struct {
	limit  int
	timing timing
	freed  chan struct{}

	mu       sync.Mutex
	open     map[net.Conn]*stranger
	byOrigin map[netip.Addr]int
}

type stranger struct {
	origin  netip.Addr
	since   time.Time
	state   http.ConnState
	timeout *time.Timer
}

func newStrangers(limit int, t timing) *strangers {
	return &strangers{limit: limit, timing: t, freed: make(chan struct{}, 1), open: map[net.Conn]*stranger{}, byOrigin: map[netip.Addr]int{}}
}

// track is the HTTP server's ConnState. The server accepts nothing while it is told of a new connection.
func (s *strangers) track(c net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		s.makeRoom()
		s.add(c)
	case http.StateClosed:
		s.forget(c)
	default:
		s.mu.Lock()
		defer s.mu.Unlock()
		if one := s.open[c]; one != nil {
			if one.state = state; state == http.StateIdle {
				one.timeout.Reset(s.timing.handshake)
			} else { // for a whole request and its answer, however slowly either goes
				one.timeout.Reset(s.timing.handshake + s.timing.write)
			}
		}
	}
}

func (s *strangers) add(c net.Conn) {
	one := &stranger{origin: party(addressOf(c.RemoteAddr().String())), since: time.Now()}
	s.mu.Lock()
	defer s.mu.Unlock()
	one.timeout = time.AfterFunc(s.timing.handshake, func() { s.close(c) })
	s.open[c] = one
	s.byOrigin[one.origin]++
}

// forget stops counting a connection that has shown a token or has closed, and reports whether it was counted.
func (s *strangers) forget(c net.Conn) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	one := s.open[c]
	if one == nil {
		return false
	}
	one.timeout.Stop()
	delete(s.open, c)
	if s.byOrigin[one.origin]--; s.byOrigin[one.origin] == 0 {
		delete(s.byOrigin, one.origin)
	}
	signal(s.freed)
	return true
}

func (s *strangers) close(c net.Conn) {
	if s.forget(c) {
		_ = c.Close()
	}
}

func (s *strangers) makeRoom() {
	for {
		c, wait := s.nextToClose()
		switch {
		case c == nil:
			return
		case wait <= 0:
			s.close(c)
		default:
			select {
			case <-s.freed:
			case <-time.After(wait):
			}
		}
	}
}

// nextToClose returns nil if there is room. Otherwise it returns the oldest connection of the address
// that has the most, and how much of its time to log in is left.
func (s *strangers) nextToClose() (c net.Conn, wait time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.open) < s.limit {
		return nil, 0
	}
	var oldest *stranger
	most := 0
	for conn, one := range s.open {
		if n := s.byOrigin[one.origin]; n > most || n == most && one.since.Before(oldest.since) {
			c, oldest, most = conn, one, n
		}
	}
	if oldest.origin.IsLoopback() && oldest.state != http.StateIdle {
		wait = loginTime - time.Since(oldest.since)
	}
	return c, wait
}

// closeUnused spares a shutdown its wait for the connections that have sent nothing, which browsers
// open ahead of need.
func (s *strangers) closeUnused() {
	s.mu.Lock()
	var unused []net.Conn
	for c, one := range s.open {
		if one.state == http.StateNew {
			unused = append(unused, c)
		}
	}
	s.mu.Unlock()
	for _, c := range unused {
		s.close(c)
	}
}
