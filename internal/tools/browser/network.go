package browser

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"sync"
	"time"

	userproxy "chela/internal/base/proxy"
	"chela/internal/base/texts"
	"chela/internal/config"
	"chela/internal/core/tool"
	"chela/internal/host/egress"
	"chela/internal/tools/browser/chrome"
	"chela/internal/tools/toolpool"
)

const (
	maxFailures      = 100
	maxShownRefusals = 3
)

// proxy is the only way out for the pages of one partition.
type proxy struct {
	*egress.Proxy
	address string

	mu       sync.Mutex
	failures []failure // the latest, each host once
}

type failure struct {
	host egress.Host
	err  error
	at   time.Time
}

func (m *Manager) newProxy(opts egress.ProxyOptions) (*proxy, error) {
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	p := &proxy{address: listener.Addr().String()}
	opts.Opaque, opts.OnError = true, p.recordFailure
	p.Proxy = m.egress.NewProxy(opts)
	p.Serve(listener)
	return p, nil
}

func (p *proxy) recordFailure(host egress.Host, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.failures = slices.DeleteFunc(p.failures, func(f failure) bool { return f.host == host })
	p.failures = append(p.failures[max(len(p.failures)-maxFailures+1, 0):], failure{host, err, time.Now()})
}

func (p *proxy) failuresSince(start time.Time) []failure {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(p.failures), func(f failure) bool { return f.at.Before(start) })
}

// publicPolicy lets pages reach the public web. It takes no account of a session's mark, since a page from the web
// must load its own parts, and knows nothing that the model has not been allowed to send it.
func publicPolicy(cfg *config.Config) egress.Policy {
	s := cfg.Browser.SSRFPolicy
	return egress.Policy{
		Blocked: egress.ParseHosts(s.BlockedHostnames), Only: onlyHosts(s), Upstream: userproxy.FromEnv(cfg.Env.Get),
		AllowBenchmarkRange: s.AllowBenchmarkRange, AllowUniqueLocal: s.AllowUniqueLocal,
	}
}

func onlyHosts(s config.BrowserSSRFPolicy) egress.Hosts {
	only := egress.ParseHosts(s.HostnameAllowlist)
	if len(s.HostnameAllowlist) > 0 && !slices.Contains(s.HostnameAllowlist, "*") {
		return append(only, egress.Host{}) // this matches nothing, and keeps a list of mistakes from opening every host
	}
	return nil
}

// newProfileProxy serves the profile, which all the owner's sessions share. A request does not say which tab made it, so
// a session's grants of private hosts count only while one of its tabs shows such a host.
func (m *Manager) newProfileProxy(b *instance) (*proxy, error) {
	return m.newProxy(egress.ProxyOptions{Policy: func() egress.Policy {
		m.mu.Lock()
		defer m.mu.Unlock()
		p, s := publicPolicy(b.cfg), b.cfg.Browser.SSRFPolicy
		p.AllowPrivate, p.Allowed = s.AllowPrivateNetwork, egress.ParseHosts(s.AllowedHostnames)
		for _, session := range b.sessions {
			if len(session.private) > 0 && (session.opening || slices.ContainsFunc(session.tabs.Tabs(), func(t *chrome.Tab) bool {
				return t.Partition == chrome.Profile && session.private.Match(hostOf(t.State().URL))
			})) {
				p.Allowed = append(p.Allowed, session.private...)
			}
		}
		return p
	}})
}

func hostOf(address string) egress.Host {
	u, err := url.Parse(address)
	if err != nil {
		return egress.Host{}
	}
	return egress.HostOf(u)
}

// partitionFor returns the partition in which an address opens. Call done when it has loaded.
func (a *action) partitionFor(ctx context.Context, to *destination) (_ chrome.Partition, done func(), _ error) {
	m, s := a.manager, a.session
	kind := forOwnServers
	if !to.inside {
		kind, s.usedWeb = forGuest, s.usedWeb || to.visit != nil
	}
	if kind == forGuest && a.run.Input.From.Owner {
		m.mu.Lock()
		defer m.mu.Unlock()
		if to.visit != nil && to.visit.Policy().Allowed.Match(egress.HostOf(to.url)) {
			s.private, s.opening = to.visit.Policy().Allowed, true
		}
		return chrome.Profile, func() {
			m.mu.Lock()
			defer m.mu.Unlock()
			s.opening = false
		}, nil
	}
	p := s.partition(kind)
	if p == nil {
		var err error
		if p, err = m.newPartition(ctx, s, kind); err != nil {
			return "", nil, err
		}
	}
	return p.id, func() {}, nil
}

func (m *Manager) newPartition(ctx context.Context, s *session, kind partitionKind) (_ *partition, err error) {
	servers := ownServers{m, s}
	opts := egress.ProxyOptions{Policy: func() egress.Policy { return publicPolicy(servers.run().Config) }}
	if kind == forOwnServers {
		opts = egress.ProxyOptions{Session: servers.run().Place.SessionKey, Inside: servers, Policy: servers.policy}
	}
	p := &partition{}
	if p.proxy, err = m.newProxy(opts); err != nil {
		return nil, err
	}
	if p.id, err = s.browser.NewPartition(ctx, p.proxy.address); err != nil {
		p.proxy.Close()
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.partitions[kind] = p
	return p, nil
}

// ownServers reaches the servers of a session's commands, under the guard of its latest run.
type ownServers struct {
	manager *Manager
	session *session
}

func (o ownServers) run() toolpool.Scope {
	o.manager.mu.Lock()
	defer o.manager.mu.Unlock()
	return o.session.run
}

func (o ownServers) Dial(ctx context.Context, port int) (net.Conn, error) {
	return o.run().Guard.Dial(ctx, port)
}

// policy is that of the session's commands, narrowed by the browser's settings.
func (o ownServers) policy() egress.Policy {
	run := o.run()
	p, settings := run.Guard.Policy(context.Background()), publicPolicy(run.Config)
	p.Blocked, p.Only = slices.Concat(p.Blocked, settings.Blocked), settings.Only
	return p
}

// loadError says why a tab's document did not load, or returns nil if it did.
func (a *action) loadError(tab *chrome.Tab) error {
	state := tab.State()
	if state.Failure == "" && state.Status < 400 {
		return nil
	}
	// The proxy knows more than the browser, which sees only a failed tunnel or the proxy's own error page.
	for _, f := range a.session.proxyOf(tab).failuresSince(a.start) {
		if f.host != hostOf(state.URL) {
			continue
		} else if _, blocked := errors.AsType[*egress.BlockedError](f.err); blocked {
			return tool.DeniedError{Reason: f.err}
		}
		return fmt.Errorf("the page could not be loaded: %s", texts.Line(f.err.Error(), 200))
	}
	if state.Failure != "" && state.Status == 0 {
		return fmt.Errorf("the page could not be loaded (%s)", state.Failure)
	}
	return nil
}

// showRefusals tells of the requests that were blocked during this call.
func (a *action) showRefusals() {
	tab, err := a.session.tabs.Focus("")
	if err != nil {
		return
	}
	shown := 0
	for _, f := range a.session.proxyOf(tab).failuresSince(a.start) {
		if _, blocked := errors.AsType[*egress.BlockedError](f.err); blocked && shown < maxShownRefusals && f.host != hostOf(tab.State().URL) {
			shown++
			a.report.show("A request of the page failed: " + texts.Line(f.err.Error(), 200) + ".")
		}
	}
}
