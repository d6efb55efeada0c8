package gateway

import (
	"net/http"
	"net/netip"
	"strings"
	"time"

	"github.com/google/uuid"

	"chela/internal/app"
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

type wakeParams struct {
	Text    string `json:"text"`
	Mode    string `json:"mode"`
	AgentID string `json:"agentId"`
}

// wake gives the main session an event of the owner's.
func (s *Server) wake(r *request, p wakeParams) (any, error) {
	later := p.Mode == "next-heartbeat"
	if strings.TrimSpace(p.Text) == "" {
		return nil, badRequest("invalid wake params: text is required")
	} else if !later && p.Mode != "" && p.Mode != "now" {
		return nil, badRequest("invalid wake params: mode must be now or next-heartbeat")
	}
	return object{"ok": true}, s.app.Wake(r.ctx, app.Wake{ID: "wake:" + uuid.NewString(), AgentID: p.AgentID, Text: p.Text, Later: later})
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
