package gateway

import (
	"strings"

	"github.com/google/uuid"

	"chela/internal/app"
	"chela/internal/config"
	"chela/internal/tools/cron"
)

type wakeParams struct {
	Text    string `json:"text"`
	Mode    string `json:"mode"`
	AgentID string `json:"agentId"`
}

// wake sends the main session a system event on the owner's behalf.
func wake(r *request, p wakeParams) (any, error) {
	later := p.Mode == "next-heartbeat"
	if strings.TrimSpace(p.Text) == "" {
		return nil, badRequest("invalid wake params: text is required")
	} else if !later && p.Mode != "" && p.Mode != "now" {
		return nil, badRequest("invalid wake params: mode must be now or next-heartbeat")
	}
	return object{"ok": true}, r.app.Turns.Wake(r.serverCtx, app.Wake{ID: "wake:" + uuid.NewString(), AgentID: p.AgentID, Text: p.Text, Later: later})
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
	agent, _ := cfg.Agent(agentID) // An agent that was just removed has no heartbeat.
	h := agent.Heartbeat
	if h.Every.Value() == 0 {
		return object{"agentId": agentID, "enabled": false, "every": "disabled", "everyMs": nil, "target": "none"}
	}
	return object{"agentId": agentID, "enabled": true, "every": h.Every, "everyMs": h.Every.Value().Milliseconds(), "target": h.Target}
}
