package gateway

import (
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"chela/internal/base/texts"
)

// checkOrigin keeps other sites' pages from using a visitor's browser to reach the gateway.
func (s *Server) checkOrigin(next http.Handler) http.Handler {
	machine, _ := os.Hostname()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		if r.ContentLength != 0 { // a body that never comes must not hold the connection
			_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(s.opts.timing.handshake))
		}
		settings, origin := s.app.Config().Gateway, r.Header.Get("Origin")
		allowed := append([]string{settings.PublicOrigin}, settings.ControlUI.AllowedOrigins...)
		// On a network, programs call the gateway by names that it cannot know, such as a container's.
		checkHost := s.loopback || origin != "" || strings.HasPrefix(r.UserAgent(), "Mozilla/")
		switch {
		case checkHost && !knownHost(r.Host, allowed, machine, machine+".local", s.listenConfig.CustomBindHost) && !s.reach.answersTo(r.Host):
			writeError(w, http.StatusForbidden, "forbidden", notAllowed("host", r.Host))
		case origin == "" || sameOrigin(origin, r.Host):
			next.ServeHTTP(w, r)
		case !slices.ContainsFunc(allowed, func(o string) bool { return strings.EqualFold(strings.TrimRight(o, "/"), origin) }):
			writeError(w, http.StatusForbidden, "forbidden", notAllowed("origin", origin))
		default:
			w.Header().Set("Access-Control-Allow-Origin", origin)
			w.Header().Add("Vary", "Origin")
			if r.Method != http.MethodOptions {
				next.ServeHTTP(w, r)
				return
			}
			w.Header().Set("Access-Control-Allow-Headers", r.Header.Get("Access-Control-Request-Headers"))
			w.WriteHeader(http.StatusNoContent)
		}
	})
}

func notAllowed(what, value string) string {
	return fmt.Sprintf("the %s %q is not allowed; if it is yours, add its address to gateway.controlUi.allowedOrigins", what, texts.Head(value, 200))
}

// knownHost reports whether a Host header is an IP address or one of this machine's known names. Any other name could
// be one that an attacker has pointed at this machine (DNS rebinding).
func knownHost(host string, origins []string, names ...string) bool {
	name := strings.TrimSuffix((&url.URL{Host: host}).Hostname(), ".")
	if _, err := netip.ParseAddr(name); err == nil || host == "" {
		return true
	}
	names = append(names, "localhost")
	for _, origin := range origins {
		if u, err := url.Parse(origin); err == nil {
			names = append(names, u.Hostname())
		}
	}
	return slices.ContainsFunc(names, func(known string) bool { return known != "" && strings.EqualFold(known, name) })
}

func sameOrigin(origin, host string) bool {
	u, err := url.Parse(origin)
	return err == nil && u.Host != "" && strings.EqualFold(u.Host, host)
}
