package gateway

import (
	"maps"
	"net/netip"
	"slices"
	"sync"
	"time"

	"chela/internal/config"
)

const maxTrackedAddresses = 4096

// loginLimiter counts failed logins by address, in bounded memory. The zero value is ready for use.
type loginLimiter struct {
	mu      sync.Mutex
	records map[netip.Addr]loginFailures
}

type loginFailures struct {
	failures int
	until    time.Time // the end of the window, or of the lockout
	locked   bool
}

// attempt records a login attempt, and returns how much longer its address is locked out.
func (l *loginLimiter) attempt(from netip.Addr, valid bool, limits config.RateLimit, now time.Time) time.Duration {
	from = addressGroup(from)
	l.mu.Lock()
	defer l.mu.Unlock()
	r, known := l.records[from]
	if !now.Before(r.until) {
		r = loginFailures{until: now.Add(config.Milliseconds(limits.WindowMs))}
	}
	if r.locked {
		return r.until.Sub(now)
	}
	if valid { // The count is not reset, or valid logins from the same address would give an attacker more tries.
		return 0
	}
	if r.failures++; r.failures >= limits.MaxAttempts {
		r.locked, r.until = true, now.Add(config.Milliseconds(limits.LockoutMs))
	}
	if l.records == nil {
		l.records = map[netip.Addr]loginFailures{}
	}
	if !known && len(l.records) >= maxTrackedAddresses {
		expiresFirst := func(a, b netip.Addr) int { return l.records[a].until.Compare(l.records[b].until) }
		delete(l.records, slices.MinFunc(slices.Collect(maps.Keys(l.records)), expiresFirst))
	}
	l.records[from] = r
	return 0
}

// addressOf returns the IP address in a connection's remote address.
func addressOf(remote string) netip.Addr {
	peer, _ := netip.ParseAddrPort(remote)
	return peer.Addr().Unmap()
}

// addressGroup maps all the addresses that one machine can choose from to a single address, so that they share one
// limit.
func addressGroup(address netip.Addr) netip.Addr {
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
