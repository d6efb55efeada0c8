package gateway

import (
	"net"
	"net/http"
	"net/netip"
	"sync"
	"time"

	"chela/internal/base/notify"
)

const (
	maxUnauthenticated = 1024
	// loginGrace is how long a connection from this machine cannot be closed to make room for another. The owner's
	// programs all share the loopback address, and may open many connections at once.
	loginGrace = 250 * time.Millisecond
)

// unauthenticatedLimit returns how many unauthenticated connections may be open. It leaves most of the process's file
// descriptors for the owner's connections, chats and commands.
func unauthenticatedLimit() int { return int(max(min(maxUnauthenticated, fileLimit()/4), 1)) }

// unauthenticatedConns limits the number and the lifetime of connections that have not presented a token. When there
// are too many, an old one is closed, because refusing new ones would let anyone keep the owner out.
type unauthenticatedConns struct {
	limit  int
	timing timing
	freed  chan struct{}

	mu        sync.Mutex
	open      map[net.Conn]*unauthenticatedConn
	byAddress map[netip.Addr]int
}

type unauthenticatedConn struct {
	address netip.Addr
	since   time.Time
	state   http.ConnState
	timeout *time.Timer
}

func newUnauthenticatedConns(limit int, t timing) *unauthenticatedConns {
	return &unauthenticatedConns{limit: limit, timing: t, freed: make(chan struct{}, 1), open: map[net.Conn]*unauthenticatedConn{}, byAddress: map[netip.Addr]int{}}
}

// track is the HTTP server's ConnState hook. The server accepts no further connection until track has returned for a
// new one.
func (s *unauthenticatedConns) track(c net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		s.makeRoom()
		s.add(c)
	case http.StateClosed:
		s.untrack(c)
	default:
		s.mu.Lock()
		defer s.mu.Unlock()
		if entry := s.open[c]; entry != nil {
			if entry.state = state; state == http.StateIdle {
				entry.timeout.Reset(s.timing.handshake)
			} else { // This deadline covers a whole request and its response, however slow they are.
				entry.timeout.Reset(s.timing.handshake + s.timing.write)
			}
		}
	}
}

func (s *unauthenticatedConns) add(c net.Conn) {
	entry := &unauthenticatedConn{address: addressGroup(addressOf(c.RemoteAddr().String())), since: time.Now()}
	s.mu.Lock()
	defer s.mu.Unlock()
	entry.timeout = time.AfterFunc(s.timing.handshake, func() { s.close(c) })
	s.open[c] = entry
	s.byAddress[entry.address]++
}

// untrack stops counting a connection that has shown a token or has closed, and reports whether it was counted.
func (s *unauthenticatedConns) untrack(c net.Conn) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	entry := s.open[c]
	if entry == nil {
		return false
	}
	entry.timeout.Stop()
	delete(s.open, c)
	if s.byAddress[entry.address]--; s.byAddress[entry.address] == 0 {
		delete(s.byAddress, entry.address)
	}
	notify.Wake(s.freed)
	return true
}

func (s *unauthenticatedConns) close(c net.Conn) {
	if s.untrack(c) {
		_ = c.Close()
	}
}

func (s *unauthenticatedConns) makeRoom() {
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
func (s *unauthenticatedConns) nextToClose() (c net.Conn, wait time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.open) < s.limit {
		return nil, 0
	}
	var oldest *unauthenticatedConn
	most := 0
	for conn, entry := range s.open {
		if n := s.byAddress[entry.address]; n > most || n == most && entry.since.Before(oldest.since) {
			c, oldest, most = conn, entry, n
		}
	}
	if oldest.address.IsLoopback() && oldest.state != http.StateIdle {
		wait = loginGrace - time.Since(oldest.since)
	}
	return c, wait
}

// closeUnused closes the connections that have sent nothing, so that a shutdown does not wait for them. Browsers open
// such connections in advance.
func (s *unauthenticatedConns) closeUnused() {
	s.mu.Lock()
	var unused []net.Conn
	for c, entry := range s.open {
		if entry.state == http.StateNew {
			unused = append(unused, c)
		}
	}
	s.mu.Unlock()
	for _, c := range unused {
		s.close(c)
	}
}
