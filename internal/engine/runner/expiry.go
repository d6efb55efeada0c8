package runner

import (
	"time"

	"chela/internal/config"
	"chela/internal/core/work"
	"chela/internal/store"
)

// expired reports whether the reset policy requires a new conversation before the input runs.
func expired(cfg *config.Config, session store.Session, in work.Input, now time.Time) bool {
	policy, ok := cfg.Session.ResetByChannel[in.From.Channel]
	if !ok {
		policy, ok = cfg.Session.ResetByType[work.ChatType(session.Key)]
	}
	if !ok {
		policy = cfg.Session.Reset
	}
	if policy.Mode != "idle" && policy.Mode != "daily" || in.Retry { // a retry needs the conversation that it takes up
		return false
	}
	if policy.IdleMinutes > 0 && now.Sub(session.UpdatedAt).Minutes() >= float64(policy.IdleMinutes) {
		return true
	}
	if policy.Mode != "daily" {
		return false
	}
	if agent, err := cfg.Agent(work.AgentOf(session.Key)); err == nil {
		now = now.In(agent.Location())
	}
	boundary := func(daysAgo int) time.Time {
		t := time.Date(now.Year(), now.Month(), now.Day()-daysAgo, policy.AtHour, 0, 0, 0, now.Location())
		if t.Hour() == (policy.AtHour+23)%24 { // the clocks skip this hour, and Date chose the one before
			_, t = t.ZoneBounds()
		}
		return t
	}
	last := boundary(0)
	if last.After(now) {
		last = boundary(1)
	}
	return session.UpdatedAt.Before(last)
}
