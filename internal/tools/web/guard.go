package web

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"

	"chela/internal/base/proxy"
	"chela/internal/host/egress"
	"chela/internal/tools/guard"
)

// transport reaches only what one visit allows.
type transport struct {
	*Client
	visit *guard.Visit
	proxy func(*http.Request) (*url.URL, error) // nil for none
}

func (r request) transport(visit *guard.Visit) transport {
	t := transport{Client: r.Client, visit: visit}
	if r.run.Agent.Tools.Web.Fetch.UseTrustedEnvProxy {
		t.proxy = proxy.From(r.run.Config.Env.Get)
	}
	return t
}

// RoundTrip checks every request, including each redirect. It dials exactly the addresses that it checked and reuses
// no connection, so DNS rebinding cannot get past the check.
func (t transport) RoundTrip(req *http.Request) (_ *http.Response, err error) {
	if req.URL.Scheme != "http" && req.URL.Scheme != "https" {
		return nil, errors.New("only http and https addresses can be fetched")
	}
	ctx, host, policy := req.Context(), egress.HostOf(req.URL), t.visit.Policy()
	dialer := egress.Dialer{Resolve: t.resolve, Dial: t.dial}
	once := &http.Transport{DisableKeepAlives: true, ForceAttemptHTTP2: true, MaxResponseHeaderBytes: 256 << 10}
	if t.visit.StaysInside(req.URL) {
		once.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) { return t.visit.DialInside(ctx, host.Port) }
		return once.RoundTrip(req)
	}
	if err := t.visit.Follow(ctx, req.URL); err != nil {
		return nil, err
	}
	once.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) { return dialer.DialChecked(ctx, policy, host) }
	var via *url.URL
	if t.proxy != nil {
		if via, err = t.proxy(req); err != nil {
			return nil, err
		}
	}
	if via != nil {
		// Behind a proxy, public names often do not resolve here.
		if _, err := dialer.Addresses(ctx, policy, host); err != nil && !errors.Is(err, egress.ErrUnresolved) {
			return nil, err
		}
		once.Proxy, once.DialContext = http.ProxyURL(via), t.dial
	}
	return once.RoundTrip(req)
}

// explain adds the setting behind a refusal, if there is one.
func explain(err error) error {
	switch blocked, ok := errors.AsType[*egress.BlockedError](err); {
	case ok && blocked.Reason == egress.Denied:
		return fmt.Errorf("refused: %w (tools.web.fetch.ssrfPolicy.blockedHostnames)", err)
	case ok:
		return fmt.Errorf("refused: %w", err)
	}
	return err
}
