package web

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/url"

	"chela/internal/base/proxy"
	"chela/internal/core/tool"
	"chela/internal/host/egress"
)

// guard is a transport that reaches only public addresses and those that the config allows.
type guard struct {
	*Client
	policy egress.Policy
	proxy  func(*http.Request) (*url.URL, error) // nil for none
}

func (r request) guard() guard {
	cfg := r.run.Agent.Tools.Web.Fetch
	rules := cfg.SSRFPolicy
	g := guard{Client: r.Client, policy: egress.Policy{
		Blocked: egress.ParseHosts(rules.BlockedHostnames), AllowBenchmarkRange: rules.AllowBenchmarkRange, AllowUniqueLocal: rules.AllowUniqueLocal,
	}}
	if r.run.Input.From.Owner {
		g.policy.AllowPrivate, g.policy.Allowed = rules.AllowPrivateNetwork, egress.ParseHosts(rules.AllowedHostnames)
	}
	if cfg.UseTrustedEnvProxy {
		g.proxy = proxy.From(r.run.Config.Env.Get)
	}
	return g
}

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
		if _, err := g.dialer().Addresses(req.Context(), g.policy, egress.HostOf(req.URL)); err != nil && !errors.Is(err, egress.ErrUnresolved) {
			return nil, explain(err)
		}
		transport.Proxy, transport.DialContext = http.ProxyURL(via), g.dial
	}
	return transport.RoundTrip(req)
}

func (g guard) dialChecked(ctx context.Context, _, address string) (net.Conn, error) {
	conn, err := g.dialer().DialChecked(ctx, g.policy, egress.HostOf(&url.URL{Host: address}))
	return conn, explain(err)
}

func (c *Client) dialer() egress.Dialer { return egress.Dialer{Resolve: c.resolve, Dial: c.dial} }

// explain turns the policy's refusal into one that names the setting behind it.
func explain(err error) error {
	blocked, ok := errors.AsType[*egress.BlockedError](err)
	switch {
	case !ok:
		return err
	case blocked.Reason == egress.Denied:
		return refusal("the host is in tools.web.fetch.ssrfPolicy.blockedHostnames")
	}
	return refusal("the host is a private or special address, not on the public web; the owner can open it in tools.web.fetch.ssrfPolicy.allowedHostnames")
}
