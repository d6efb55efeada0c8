package egress

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	socks "golang.org/x/net/proxy"
)

// route is the checked way to a host.
type route struct {
	permit
	host   Host
	policy Policy
	// addresses are those that were checked. They may be missing if via is set.
	addresses []netip.Addr
	// via is the user's own proxy, if the request goes through it.
	via *url.URL
	// inside is an open connection to one of the session's own servers. No other field then applies.
	inside net.Conn
}

// route checks a host and finds the way to it. It looks up a name only once the name is allowed.
func (p *Proxy) route(ctx context.Context, h Host, scheme string) (*route, error) {
	if p.opts.Inside != nil && isOwnMachine(h) {
		if conn, err := p.opts.Inside.Dial(ctx, h.Port); err == nil {
			return &route{host: h, inside: conn}, nil
		}
	}
	return p.routeOut(ctx, p.opts.Policy(), h, scheme)
}

func (p *Proxy) routeOut(ctx context.Context, policy Policy, h Host, scheme string) (to *route, err error) {
	to = &route{host: h, policy: policy}
	if _, err := p.permit(policy, h, nil); err != nil {
		return nil, err
	}
	if to.via, err = policy.Upstream.Func()(&http.Request{URL: &url.URL{Scheme: scheme, Host: h.String()}}); err != nil {
		return nil, err
	}
	limit := 20 * time.Second
	if to.via != nil { // behind a proxy, public names often do not resolve here
		limit = 2 * time.Second
	}
	if to.addresses = p.names.lookUp(ctx, p.service.opts.Dialer, h, limit, to.via != nil); to.addresses == nil && to.via == nil {
		return nil, ErrUnresolved
	}
	to.permit, err = p.permit(policy, h, to.addresses)
	return to, err
}

func (p *Proxy) permit(policy Policy, h Host, addresses []netip.Addr) (permit, error) {
	if !p.opts.Opaque {
		return policy.forCommand(h, addresses)
	}
	if err := policy.CheckSend(h); err != nil {
		return permit{}, err
	}
	return permit{}, policy.checkAddresses(h, addresses)
}

func isOwnMachine(h Host) bool {
	return h.IsLocalhost() || h.Name == "0.0.0.0" || h.Name == "::" || strings.HasSuffix(h.Name, ".localhost")
}

// isLoopback reports whether the route stays on this machine.
func (r *route) isLoopback() bool {
	return r.inside != nil || r.via == nil && !slices.ContainsFunc(r.addresses, func(ip netip.Addr) bool { return !ip.IsLoopback() })
}

// isPublic reports whether the route may lead to the public internet.
func (r *route) isPublic() bool {
	return r.inside == nil && (r.addresses == nil || slices.ContainsFunc(r.addresses, r.policy.public))
}

// dial opens a connection to the route's host.
func (p *Proxy) dial(ctx context.Context, to *route) (net.Conn, error) {
	d := p.service.opts.Dialer
	switch {
	case to.inside != nil:
		return to.inside, nil
	case to.via == nil:
		return d.dialAny(ctx, to.addresses, to.host.Port)
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	var conn net.Conn
	var err error
	if strings.HasPrefix(to.via.Scheme, "socks") {
		var through socks.Dialer
		if through, err = socks.FromURL(to.via, socksForward{ctx, d}); err == nil {
			conn, err = through.(socks.ContextDialer).DialContext(ctx, "tcp", to.host.String())
		}
	} else {
		conn, err = p.connectVia(ctx, to)
	}
	if err != nil {
		return nil, fmt.Errorf("through the proxy %s: %w", to.via.Host, err)
	}
	return conn, nil
}

// socksForward lets the SOCKS client reach its server through a Dialer.
type socksForward struct {
	ctx    context.Context
	dialer Dialer
}

func (f socksForward) Dial(network, address string) (net.Conn, error) {
	return f.dialer.dial(f.ctx, network, address)
}

// connectVia asks the user's HTTP proxy for a tunnel.
func (p *Proxy) connectVia(ctx context.Context, to *route) (net.Conn, error) {
	raw, err := p.service.opts.Dialer.dial(ctx, "tcp", HostOf(to.via).String())
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = raw.Close() })()
	conn := raw
	if to.via.Scheme == "https" {
		conn = tls.Client(raw, &tls.Config{ServerName: to.via.Hostname(), RootCAs: p.service.trust.serverRoots()})
	}
	req := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: to.host.String()}, Host: to.host.String(), Header: http.Header{}}
	if user := to.via.User; user != nil {
		password, _ := user.Password()
		req.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	if err := req.Write(conn); err != nil {
		return nil, errors.Join(err, raw.Close())
	}
	reader := bufio.NewReader(conn)
	answer, err := http.ReadResponse(reader, req) //nolint:bodyclose // The body is the tunnel.
	if err == nil && answer.StatusCode/100 != 2 {
		err = fmt.Errorf("it answered %d %s", answer.StatusCode, http.StatusText(answer.StatusCode))
	}
	if err != nil {
		return nil, errors.Join(err, raw.Close())
	}
	return unread(conn, buffered(reader)), nil
}

// nameCache remembers lookups for a short time, since a package manager asks for one host thousands of times.
type nameCache struct {
	mu      sync.Mutex
	entries map[string]resolved
}

type resolved struct {
	addresses []netip.Addr
	until     time.Time
}

// lookUp returns a host's addresses, or nil if it has none.
func (c *nameCache) lookUp(ctx context.Context, d Dialer, h Host, limit time.Duration, keepFailure bool) []netip.Addr {
	c.mu.Lock()
	entry := c.entries[h.Name]
	c.mu.Unlock()
	if time.Now().Before(entry.until) && (entry.addresses != nil || keepFailure) {
		return entry.addresses
	}
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	addresses, _ := d.lookUp(limited, h) // nil says that it failed
	if ctx.Err() != nil {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries == nil || len(c.entries) >= 256 {
		c.entries = map[string]resolved{}
	}
	c.entries[h.Name] = resolved{addresses, time.Now().Add(30 * time.Second)}
	return addresses
}

// pools holds the connections to servers. Those to private addresses are kept apart, so that a request which was
// checked as public never reuses one. Those to this machine are not kept, since its servers come and go.
type pools struct {
	mu         sync.Mutex
	transports map[poolKey]*http.Transport
}

type poolKey struct{ loopback, public, encrypted bool }

type routeKey struct{}

// roundTrip sends a request along a route.
func (p *Proxy) roundTrip(to *route, req *http.Request) (*http.Response, error) {
	key := poolKey{to.isLoopback(), to.isPublic(), req.URL.Scheme == "https"}
	p.pools.mu.Lock()
	if p.pools.transports == nil {
		p.pools.transports = map[poolKey]*http.Transport{}
	}
	if p.pools.transports[key] == nil {
		p.pools.transports[key] = p.newTransport(key)
	}
	transport := p.pools.transports[key]
	p.pools.mu.Unlock()
	return transport.RoundTrip(req.WithContext(context.WithValue(req.Context(), routeKey{}, to)))
}

func (p *Proxy) newTransport(key poolKey) *http.Transport {
	t := &http.Transport{
		ForceAttemptHTTP2: !key.loopback, DisableKeepAlives: key.loopback, DisableCompression: true,
		MaxIdleConns: 64, MaxIdleConnsPerHost: 16, IdleConnTimeout: 30 * time.Second,
		TLSHandshakeTimeout: 30 * time.Second, ExpectContinueTimeout: time.Second, MaxResponseHeaderBytes: 1 << 20,
	}
	t.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		to := ctx.Value(routeKey{}).(*route)
		if to.via != nil && !key.encrypted {
			return p.service.opts.Dialer.dial(ctx, network, address)
		}
		return p.dial(ctx, to)
	}
	if key.encrypted {
		t.TLSClientConfig = &tls.Config{RootCAs: p.service.trust.serverRoots()}
	} else { // many proxies refuse a tunnel to port 80, so they get the request itself
		t.Proxy = func(r *http.Request) (*url.URL, error) { return r.Context().Value(routeKey{}).(*route).via, nil }
	}
	return t
}

func (p *pools) closeIdle() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, t := range p.transports {
		t.CloseIdleConnections()
	}
}
