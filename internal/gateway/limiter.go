package gateway

import (
	"net/netip"
	"sync"
	"time"

	"chela/internal/config"
)

const maxTracked = 4096

// limiter counts failed logins by address, in bounded memory. The zero limiter is ready for use.
type limiter struct {
	mu      sync.Mutex
	records map[netip.Addr]record
}

type record struct {
	failures int
	until    time.Time // the end of the window, or of the lockout
	locked   bool
}

// attempt notes a login, and returns how long its address is still locked out.
func (l *limiter) attempt(from netip.Addr, right bool, limits config.RateLimit, now time.Time) time.Duration {
	from = party(from)
	l.mu.Lock()
	defer l.mu.Unlock()
	r, known := l.records[from]
	if !now.Before(r.until) {
		r = record{until: now.Add(config.Milliseconds(limits.WindowMs))}
	}
	if r.locked {
		return r.until.Sub(now)
	}
	if right { // the count stands, or a neighbour's logins would give a guesser new tries
		return 0
	}
	if r.failures++; r.failures >= limits.MaxAttempts {
		r.locked, r.until = true, now.Add(config.Milliseconds(limits.LockoutMs))
	}
	if l.records == nil {
		l.records = map[netip.Addr]record{}
	}
	if !known && len(l.records) >= maxTracked {
		l.evict()
	}
	l.records[from] = r
	return 0
}

// evict forgets the record that runs out first.
func (l *limiter) evict() {
	var first netip.Addr
	var soonest time.Time
	for address, r := range l.records {
		if soonest.IsZero() || r.until.Before(soonest) {
			first, soonest = address, r.until
		}
	}
	delete(l.records, first)
}

// party gives one name to the addresses that one machine may choose among.
func party(address netip.Addr) netip.Addr {
	switch {
	case address.IsLoopback():
		return netip.IPv6Loopback()
	case address.Is6():
		network, _ := address.Prefix(64)
		return network.Addr()
	default:
		return address
	}
}
