package gateway

import (
	"cmp"
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"

	"chela/internal/api/protocol"
	"chela/internal/base/nethost"
	"chela/internal/config"
	"chela/internal/gateway/certs"
	"chela/internal/gateway/tailscale"
)

// ShortestPublicSecret is the least length of a token or password that strangers may try to guess.
const ShortestPublicSecret = 16

// reach holds the ways in from other machines. Its zero value has none.
type reach struct {
	certs *certs.Keeper    // nil without TLS
	route *tailscale.Route // nil without Tailscale
	// proxied is a port on loopback for Tailscale's proxy alone, so that its requests are never taken for local ones.
	proxied net.Listener
}

// checkRemoteAuth refuses credentials that are too weak for those whom Tailscale or a public name lets in.
func checkRemoteAuth(g config.Gateway) error {
	const open = "auth none would let anyone who comes through %s run commands here; use a token, or %s"
	auth, mode := g.Auth, g.Tailscale.Mode
	switch secret := map[string]string{"token": auth.Token, "password": auth.Password}[auth.Mode]; {
	case auth.Mode == "none" && mode != "off":
		return configError(open, "Tailscale", "set gateway.tailscale.mode to off")
	case auth.Mode == "none" && g.PublicOrigin != "":
		return configError(open, g.PublicOrigin, "unset gateway.publicOrigin")
	case auth.Mode == "none" && g.TLS.Enabled && g.TLS.ACME.Domain != "":
		return configError(open, g.TLS.ACME.Domain, "unset gateway.tls.acme.domain")
	case mode == "funnel" && secret != "" && len(secret) < ShortestPublicSecret:
		return configError("funnel opens the gateway to the internet, and its %s is short enough to be guessed; use one of at least %d random characters", auth.Mode, ShortestPublicSecret)
	}
	return nil
}

// open prepares what cfg asks for, and returns the listener to serve in place of port.
func (r *reach) open(cfg *config.Config, port net.Listener) (_ net.Listener, err error) {
	if cfg.Gateway.Tailscale.Mode != "off" {
		r.route = tailscale.New(cfg)
		if r.proxied, err = net.Listen("tcp", "127.0.0.1:0"); err != nil {
			return port, err
		}
	}
	if !cfg.Gateway.TLS.Enabled {
		return port, nil
	}
	if r.certs, err = certs.Open(cfg); err != nil {
		return port, configError("%w", err)
	}
	return tls.NewListener(port, r.certs.Config()), nil
}

// run keeps the certificate and the route current until ctx ends.
func (r *reach) run(ctx context.Context, web *http.Server, t timing, log *slog.Logger) {
	var all sync.WaitGroup
	if r.certs != nil {
		all.Go(func() { r.certs.Run(ctx, 10*t.poll, log) })
	}
	if r.route != nil {
		all.Go(func() { _ = web.Serve(r.proxied) }) // It ends with the server.
		all.Go(func() { r.route.Run(ctx, "http://"+r.proxied.Addr().String(), 2*t.poll, log) })
	}
	all.Wait()
}

// attribute takes the loopback address from a request that came through a proxy on this machine, so that everything after
// it can tell a local client by the address alone. Only the gateway's own Tailscale route is believed about the sender.
func (s *Server) attribute(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		has := func(headers ...string) bool {
			return slices.ContainsFunc(headers, func(name string) bool { return r.Header.Get(name) != "" })
		}
		tailnet := has("Tailscale-Funnel-Request", "Tailscale-User-Login")
		from := netip.IPv4Unspecified() // This stands for all senders whose address is not known.
		switch proxied := s.reach.proxied; {
		case proxied != nil && netConnOf(r).LocalAddr().String() == proxied.Addr().String():
			if sender, err := netip.ParseAddr(r.Header.Get("X-Forwarded-For")); err == nil && !sender.Unmap().IsLoopback() {
				from = sender
			}
		case !addressOf(r.RemoteAddr).IsLoopback() || !tailnet && !has("Forwarded", "X-Forwarded-For", "X-Real-Ip"):
			next.ServeHTTP(w, r)
			return
		// A proxy that the config names may ask for a sign-in of its own. Tailscale never does.
		case s.credential.Load().mode == "none" && (tailnet || len(s.app.Config().Gateway.ControlUI.AllowedOrigins) == 0):
			writeError(w, http.StatusForbidden, "forbidden", "a gateway with auth none takes no requests through a proxy; unset gateway.auth.mode")
			return
		}
		r = r.WithContext(r.Context())
		r.RemoteAddr = netip.AddrPortFrom(from, 0).String()
		next.ServeHTTP(w, r)
	})
}

// answersTo reports whether a Host header has a name that the certificate or Tailscale gives the gateway.
func (r *reach) answersTo(host string) bool {
	name := strings.ToLower(strings.TrimSuffix((&url.URL{Host: host}).Hostname(), "."))
	return r.certs != nil && r.certs.Covers(name) || r.route != nil && r.route.Status().URL == "https://"+name
}

// status describes the ways in to a gateway that listens at address.
func (r *reach) status(publicOrigin string, address *net.TCPAddr) (status protocol.Reach) {
	published := ""
	if r.certs != nil {
		status.TLS = r.certs.Status()
	}
	if r.route != nil {
		status.Tailscale = r.route.Status()
		published = status.Tailscale.URL
	}
	if status.PublicURL = cmp.Or(publicOrigin, published); status.PublicURL == "" {
		status.PublicURL = directURL(address, status.TLS)
	}
	return status
}

// directURL returns the address at which another device reaches the gateway's own port, if it can.
func directURL(address *net.TCPAddr, cert *protocol.TLS) string {
	scheme, host := "http", address.IP.String()
	if address.IP.IsUnspecified() {
		host = networkAddress()
	}
	if cert != nil {
		scheme = "https"
		isRemote := func(name string) bool { return !nethost.IsLoopback(name) }
		switch i := slices.IndexFunc(cert.Names, isRemote); {
		case cert.ACME && i < 0:
			return ""
		case cert.ACME: // The authority has just proved that port 443 of this name leads here.
			return "https://" + cert.Names[i]
		case i >= 0:
			host = cert.Names[i]
		}
	}
	if address.IP.IsLoopback() || host == "" {
		return ""
	}
	return scheme + "://" + net.JoinHostPort(host, strconv.Itoa(address.Port))
}

// networkAddress returns this machine's IPv4 address on its first network that is not one of containers or virtual
// machines.
func networkAddress() string {
	interfaces, _ := net.Interfaces() // Without them there is no address to give.
	for _, each := range interfaces {
		isVirtual := func(prefix string) bool { return strings.HasPrefix(each.Name, prefix) }
		if each.Flags&net.FlagRunning == 0 || slices.ContainsFunc([]string{"docker", "br-", "virbr", "podman", "vmnet", "vEthernet"}, isVirtual) {
			continue
		}
		addresses, _ := each.Addrs()
		for _, address := range addresses {
			if own, err := netip.ParsePrefix(address.String()); err == nil && own.Addr().Is4() && own.Addr().IsGlobalUnicast() {
				return own.Addr().String()
			}
		}
	}
	return ""
}

// httpLog takes the HTTP server's own messages. Failed TLS handshakes are routine on an open port, so they are logged only
// at the level debug.
type httpLog struct{ log *slog.Logger }

func (l httpLog) Write(line []byte) (int, error) {
	if text := strings.TrimSpace(string(line)); strings.HasPrefix(text, "http: TLS handshake error") {
		l.log.Debug(text)
	} else {
		l.log.Warn(text)
	}
	return len(line), nil
}
