package web

import "net/netip"

// Public reports whether a request that a model asked for may go to an address, with no exceptions configured.
func Public(ip netip.Addr) bool { return guard{}.public(ip) }
