package runner

import (
	"context"

	"chela/internal/store"
)

// Spawn accepts a sub-agent's task. Asking again for the same one adds nothing.
func (r *Runner) Spawn(ctx context.Context, sp store.SpawnRequest) error {
	l := r.acquireLane(sp.Task.SessionKey)
	defer r.releaseLane(l)
	accepted, err := r.Store.Spawn(ctx, sp)
	if err == nil {
		r.wake(l, accepted.Seq, "")
	}
	return err
}

// announceSubagents announces the sub-agents that a commit in l's session stopped, and wakes the parent if it got a
// report. The caller holds l.admission. It locks only the admission of l's descendants, so two calls cannot deadlock.
func (r *Runner) announceSubagents(l *lane, effects store.SubagentEffects) {
	for _, ended := range effects.Stopped {
		if ended.Outcome.SessionKey == l.key {
			r.announce(l, ended)
			continue
		}
		child := r.acquireLane(ended.Outcome.SessionKey)
		child.admission.Lock()
		r.announce(child, ended)
		child.admission.Unlock()
		r.releaseLane(child)
		if r.OnSubagentStop != nil {
			r.OnSubagentStop(child.key)
		}
	}
	if effects.Parent != "" {
		parent := r.acquireLane(effects.Parent)
		r.wake(parent, effects.Seq, "")
		r.releaseLane(parent)
	}
}
