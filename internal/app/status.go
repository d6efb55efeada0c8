package app

import (
	"context"
	"time"

	"chela/internal/core/work"
	"chela/internal/store"
)

// Status is the state of a chela at a glance.
type Status struct {
	Database string         `json:"database"`
	Sessions int            `json:"sessions"`
	Work     store.Workload `json:"work"`
	Draining bool           `json:"draining"`
	DiskFull bool           `json:"diskFull"`
	Today    store.Spend    `json:"today"`
	Agents   []AgentStatus  `json:"agents"`
	// Cooldowns are the keys and models that are being skipped, by scope.
	Cooldowns map[string]work.Cooldown `json:"cooldowns"`
}

// AgentStatus is an agent and the model that it would use now.
type AgentStatus struct {
	ID            string   `json:"id"`
	Name          string   `json:"name,omitempty"`
	Default       bool     `json:"default"`
	Workspace     string   `json:"workspace"`
	Provider      string   `json:"provider,omitempty"`
	Model         string   `json:"model,omitempty"`
	Fallbacks     []string `json:"fallbacks,omitempty"`
	ContextWindow int      `json:"contextWindow,omitempty"`
	WindowSource  string   `json:"windowSource,omitempty"`
	Problem       string   `json:"problem,omitempty"` // why it has no model
}

// Agents lists the configured agents.
func (a *App) Agents(ctx context.Context) []AgentStatus {
	snapshot := a.Snapshot()
	var agents []AgentStatus
	for _, agent := range snapshot.Config.AllAgents() {
		status := AgentStatus{ID: agent.ID, Name: agent.Name, Default: agent.Default, Workspace: agent.Workspace, Fallbacks: agent.Model.Fallbacks}
		route, err := snapshot.Models.Resolve(ctx, agent, "")
		if m := route.Model; err == nil {
			status.Provider, status.Model, status.ContextWindow, status.WindowSource = m.Provider, m.ID, m.ContextWindow, m.WindowSource
		} else {
			status.Problem = err.Error()
		}
		agents = append(agents, status)
	}
	return agents
}

// Load counts the unfinished work of the session at a whole key, or of all sessions if key is "".
func (a *App) Load(ctx context.Context, key string) (store.Workload, error) {
	return a.store.Workload(ctx, key)
}

// Status reports on the whole of this chela.
func (a *App) Status(ctx context.Context) (s Status, err error) {
	s = Status{Database: a.store.Path(), Draining: a.Draining(), DiskFull: a.store.DiskFull(ctx), Agents: a.Agents(ctx)}
	if _, s.Sessions, err = a.store.Sessions(ctx, store.SessionFilter{Limit: 1}); err != nil {
		return s, err
	}
	if s.Work, err = a.store.Workload(ctx, ""); err != nil {
		return s, err
	}
	if s.Today, err = a.store.DailyUsage(ctx, store.Day(a.now())); err != nil {
		return s, err
	}
	s.Cooldowns, err = a.store.Cooldowns(ctx)
	for scope, cooldown := range s.Cooldowns {
		if time.Now().After(cooldown.Until) {
			delete(s.Cooldowns, scope)
		}
	}
	return s, err
}

// Usage reports what the last days used, today included.
func (a *App) Usage(ctx context.Context, days int) (store.UsageReport, error) {
	const maxDays = 36500
	if days < 1 || days > maxDays {
		return store.UsageReport{}, invalid("the number of days must be from 1 to %d", maxDays)
	}
	return a.store.Usage(ctx, store.Day(a.now().AddDate(0, 0, 1-days)))
}

// now is the time on the user's clock.
func (a *App) now() time.Time {
	return time.Now().In(a.Config().DefaultAgent().Location())
}
