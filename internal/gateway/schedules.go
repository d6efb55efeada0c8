package gateway

import (
	"net/http"
	"net/netip"
	"time"

	"chela/internal/config"
	"chela/internal/cron"
	"chela/internal/gateway/hooks"
)

// withHooks puts the webhooks in front of the other routes. Their wrong tokens are counted apart, so
// that a caller that is set up wrongly locks no client out.
func (s *Server) withHooks(next http.Handler) http.Handler {
	var failures limiter
	return hooks.Handler{App: s.app, Next: next, Discard: discardBody, Attempt: func(remote, proof string, right bool) time.Duration {
		peer, _ := netip.ParseAddrPort(remote)
		from, limits := peer.Addr().Unmap(), s.app.Config().Gateway.Auth.RateLimit
		if !right {
			s.log.Warn("a webhook came with a wrong token", "from", from.String())
		}
		if from.IsLoopback() && (limits.ExemptLoopback || right && len(proof) >= unguessable) {
			return 0
		}
		return failures.attempt(from, right, limits, time.Now())
	}}
}

func (h *hub) jobChanged(e cron.Event) {
	payload := object{"jobId": e.JobID, "action": e.Action}
	if e.NextRunAtMs != 0 {
		payload["nextRunAtMs"] = e.NextRunAtMs
	}
	if e.RunAtMs != 0 {
		payload["runAtMs"] = e.RunAtMs
	}
	if e.Status != "" {
		payload["status"], payload["summary"] = e.Status, e.Summary
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.broadcast("cron", payload, nil)
}

func heartbeatOf(cfg *config.Config, agentID string) object {
	agent, _ := cfg.Agent(agentID) // one that has just gone has no heartbeat
	h := agent.Heartbeat
	if h.Every.Value() == 0 {
		return object{"agentId": agentID, "enabled": false, "every": "disabled", "everyMs": nil, "target": "none"}
	}
	return object{"agentId": agentID, "enabled": true, "every": h.Every, "everyMs": h.Every.Value().Milliseconds(), "target": h.Target}
}
