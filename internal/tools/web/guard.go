package web

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"chela/internal/base/proxy"
	"chela/internal/config"
	"chela/internal/core/tool"
)

// guard is a transport that reaches only public addresses and those that the config allows.
type guard struct {
	*Client
	policy config.SSRFPolicy
	proxy  func(*http.Request) (*url.URL, error) // nil for none
}

func (r request) guard() guard {
	cfg := r.run.Agent.Tools.Web.Fetch
	g := guard{Client: r.Client, policy: cfg.SSRFPolicy}
	if !r.run.Input.From.Owner {
		g.policy.AllowPrivateNetwork, g.policy.AllowedHostnames = false, nil
	}
	if cfg.UseTrustedEnvProxy {
		g.proxy = proxy.From(r.run.Config.Env.Get)
	}
	return g
}

var errUnresolved = errors.New("the name could not be resolved")

func refusal(why string) error { return tool.DeniedError{Reason: errors.New("refused: " + why)} }

// RoundTrip checks every request, including each redirect. It dials exactly the addresses that it checked and reuses
// no connection, so DNS rebinding cannot get past the check.
func (g guard) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.URL.Scheme != "http" && req.URL.Scheme != "https" {
		return nil, errors.New("only http and https addresses can be fetched")
	}
	var via *url.URL
	if g.proxy != nil {
		var err error
		if via, err = g.proxy(req); err != nil {
			return nil, err
		}
	}
	transport := &http.Transport{DisableKeepAlives: true, ForceAttemptHTTP2: true, MaxResponseHeaderBytes: 256 << 10, DialContext: g.dialChecked}
	if via != nil {
		// Behind a proxy, public names often do not resolve here.
		if _, err := g.addresses(req.Context(), req.URL.Hostname()); err != nil && !errors.Is(err, errUnresolved) {
			return nil, err
		}
		transport.Proxy, transport.DialContext = http.ProxyURL(via), g.dial
	}
	return transport.RoundTrip(req)
}

func (g guard) dialChecked(ctx context.Context, network, address string) (conn net.Conn, err error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	addresses, err := g.addresses(ctx, host)
	for i, ip := range addresses {
		timeout := time.Minute
		if i < len(addresses)-1 {
			timeout = 3 * time.Second
		}
		limited, cancel := context.WithTimeout(ctx, timeout)
		conn, err = g.dial(limited, network, net.JoinHostPort(ip.String(), port))
		if cancel(); err == nil {
			break
		}
	}
	return conn, err
}

// addresses resolves a host, and refuses the host if any of its addresses is not allowed.
func (g guard) addresses(ctx context.Context, host string) ([]netip.Addr, error) {
	host = strings.TrimRight(strings.ToLower(host), ".")
	if matchesHost(g.policy.BlockedHostnames, host) {
		return nil, refusal("the host is in tools.web.fetch.ssrfPolicy.blockedHostnames")
	}
	open := g.policy.AllowPrivateNetwork || matchesHost(g.policy.AllowedHostnames, host)
	refused := refusal("the host is a private or special address, not on the public web; the owner can open it in tools.web.fetch.ssrfPolicy.allowedHostnames")
	literal, err := netip.ParseAddr(host)
	found := []netip.Addr{literal}
	if err != nil {
		if !open && isLocalName(host) {
			return nil, refused
		}
		if found, err = g.resolve(ctx, "ip", host); err != nil || len(found) == 0 {
			return nil, fmt.Errorf("%w; check its spelling", errUnresolved)
		}
	}
	for i, ip := range found {
		if found[i] = ip.Unmap(); !open && !g.public(found[i]) {
			return nil, refused
		}
	}
	return found, nil
}

func matchesHost(patterns []string, host string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		pattern = strings.Trim(strings.ToLower(pattern), " .[]")
		return pattern == host || strings.HasPrefix(pattern, "*.") && strings.HasSuffix(host, pattern[1:])
	})
}

// isLocalName reports whether a host name may refer to the local network. That includes a name that ends in a
// number, such as 0x7f.1, which some resolvers read as an address.
func isLocalName(host string) bool {
	last := host[strings.LastIndexByte(host, '.')+1:]
	return last == host || strings.Trim(last, "0123456789") == "" || strings.HasPrefix(last, "0x") ||
		slices.Contains([]string{"localhost", "localdomain", "local", "internal", "arpa"}, last)
}

// public reports whether an address is allowed as public, according to IANA's registries of special-purpose
// addresses.
func (g guard) public(ip netip.Addr) bool {
	within := func(prefixes string) bool {
		return slices.ContainsFunc(strings.Fields(prefixes), func(p string) bool { return netip.MustParsePrefix(p).Contains(ip) })
	}
	switch bytes := ip.As16(); {
	case within("198.18.0.0/15"):
		return g.policy.AllowBenchmarkRange
	case within("fc00::/7"):
		return g.policy.AllowUniqueLocal && !within("fd00:ec2::/32") // the range of AWS's metadata service
	case within("64:ff9b::/96"): // NAT64
		return g.public(netip.AddrFrom4([4]byte(bytes[12:])))
	case ip.Is4():
		return !within("0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 168.63.129.16/32 169.254.0.0/16 172.16.0.0/12 192.0.0.0/24 " +
			"192.0.2.0/24 192.88.99.0/24 192.168.0.0/16 198.51.100.0/24 203.0.113.0/24 224.0.0.0/3")
	}
	return within("2000::/3") && !within("2001::/23 2001:db8::/32 2002::/16 3fff::/20")
}

// IsPublic reports whether a request that a model asked for may go to an address, with no exceptions configured.
func IsPublic(ip netip.Addr) bool { return guard{}.public(ip) }
