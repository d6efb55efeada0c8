package gateway

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"chela/internal/api/protocol"
	"chela/internal/base/version"
	"chela/internal/gateway/hooks"
	"chela/internal/gateway/openaiapi"
	"chela/web"
)

// object is a JSON object in one of OpenClaw's shapes.
type object = map[string]any

func (s *Server) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /health", s.serveLive)
	mux.HandleFunc("GET /healthz", s.serveLive)
	mux.HandleFunc("GET /ready", s.serveReady)
	mux.HandleFunc("GET /readyz", s.serveReady)
	mux.HandleFunc("GET /startupz", s.serveStarted)
	mux.Handle("GET /metrics", s.requireAuth(s.metrics))
	mux.Handle("POST /tools/invoke", s.requireAuth(http.HandlerFunc(s.serveInvoke)))
	mux.Handle("/v1/", s.requireAuth(openaiapi.New(s.app)))
	mux.HandleFunc("GET /files/{id}", s.serveFile)
	mux.HandleFunc("GET "+web.Prefix, s.serveApp)
	mux.HandleFunc("GET /{$}", s.serveRoot)
	return s.checkOrigin(s.withHooks(mux))
}

func (s *Server) serveLive(w http.ResponseWriter, _ *http.Request) {
	protocol.WriteJSON(w, http.StatusOK, object{"ok": true, "status": "live"})
}

func (s *Server) serveReady(w http.ResponseWriter, _ *http.Request) {
	status, failing := http.StatusOK, []string{}
	if s.app.Turns.Draining() {
		status, failing = http.StatusServiceUnavailable, []string{"draining"}
	}
	protocol.WriteJSON(w, status, object{"ready": len(failing) == 0, "failing": failing, "uptimeMs": s.uptimeMs()})
}

func (s *Server) serveStarted(w http.ResponseWriter, _ *http.Request) {
	protocol.WriteJSON(w, http.StatusOK, object{"ok": true, "status": "started", "version": version.Number, "uptimeMs": s.uptimeMs()})
}

func (s *Server) uptimeMs() int64 { return time.Since(s.started).Milliseconds() }

func (s *Server) serveRoot(w http.ResponseWriter, r *http.Request) {
	if strings.EqualFold(r.Header.Get("Upgrade"), "websocket") {
		s.serveSocket(w, r)
		return
	}
	s.serveApp(w, r)
}

func (s *Server) serveApp(w http.ResponseWriter, r *http.Request) {
	if !s.app.Config().Gateway.ControlUI.Enabled {
		writeError(w, http.StatusNotFound, "not_found", webAppDisabled)
		return
	}
	web.Serve(w, r)
}

const webAppDisabled = "the web app is switched off; set gateway.controlUi.enabled to true"

// requireAuth admits only the holders of the gateway's token or password.
func (s *Server) requireAuth(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		scheme, presented, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		if !strings.EqualFold(scheme, "Bearer") {
			presented = ""
		}
		refusal := s.login(r.RemoteAddr, strings.TrimSpace(presented))
		if refusal == nil {
			s.unauthenticated.untrack(netConnOf(r))
		}
		limit := int64(s.app.Config().Gateway.MaxBodyBytes)
		switch {
		case refusal != nil && refusal.RetryAfterMs > 0:
			w.Header().Set("Retry-After", strconv.FormatInt(refusal.RetryAfterMs/1000+1, 10))
			writeError(w, http.StatusTooManyRequests, "rate_limited", refusal.Message)
		case refusal != nil:
			w.Header().Set("WWW-Authenticate", "Bearer")
			writeError(w, http.StatusUnauthorized, "unauthorized", refusal.Message+"; send it as Authorization: Bearer")
		case r.ContentLength > limit:
			discardBody(w, r)
			writeError(w, http.StatusRequestEntityTooLarge, "invalid_request_error", tooLarge("request body", int(limit)))
		default:
			_ = http.NewResponseController(w).SetReadDeadline(time.Time{}) // The deadline that checkOrigin set is only for unauthenticated clients.
			r.Body = http.MaxBytesReader(w, r.Body, limit)
			next.ServeHTTP(w, r)
		}
	})
}

// discardBody reads and drops a rejected request's body for a short time. Otherwise a client that sends the whole body
// before it reads would see a broken pipe instead of the error.
func discardBody(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("Expect") != "" {
		return
	}
	control, buffer := http.NewResponseController(w), make([]byte, 64<<10)
	for end := time.Now().Add(2 * time.Second); time.Now().Before(end); {
		_ = control.SetReadDeadline(time.Now().Add(250 * time.Millisecond))
		if _, err := r.Body.Read(buffer); err != nil {
			return
		}
	}
}

func tooLarge(what string, limit int) string {
	return fmt.Sprintf("the %s is larger than the limit of %d bytes (gateway.maxBodyBytes)", what, limit)
}

func writeError(w http.ResponseWriter, status int, kind, message string) {
	protocol.WriteJSON(w, status, object{"error": object{"message": message, "type": kind}})
}

// withHooks serves the webhooks ahead of the other routes. Wrong webhook tokens are counted separately from failed
// logins, so that a misconfigured sender cannot lock clients out.
func (s *Server) withHooks(next http.Handler) http.Handler {
	var failures loginLimiter
	return hooks.Handler{App: s.app, Next: next, Discard: discardBody, RecordLogin: func(r *http.Request, presented string, valid bool) (wait time.Duration) {
		from, limits := addressOf(r.RemoteAddr), s.app.Config().Gateway.Auth.RateLimit
		if !valid {
			s.log.Warn("a webhook came with a wrong token", "from", from.String())
		}
		if exempt := from.IsLoopback() && limits.ExemptLoopback || valid && passesLockout(from, presented); !exempt {
			wait = failures.attempt(from, valid, limits, time.Now())
		}
		if valid && wait == 0 {
			s.unauthenticated.untrack(netConnOf(r))
		}
		return wait
	}}
}
