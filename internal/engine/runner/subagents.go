package runner

import (
	"context"

	"chela/internal/store"
)

// Spawn accepts a sub-agent's task. Asking again for the same one adds nothing.
func (r *Runner) Spawn(ctx context.Context, sp store.SpawnRequest) error {
	l := r.enter(sp.Task.SessionKey)
	defer r.leave(l)
	accepted, err := r.Store.Spawn(ctx, sp)
	if err == nil {
		r.wake(l, accepted.Seq, "")
	}
	return err
}

// announceSubagents announces the sub-agents that a commit in l's session stopped, and wakes the parent if it got a
// report. The caller holds l.admission. It locks only the admission of l's descendants, so two calls cannot deadlock.
func (r *Runner) announceSubagents(l *lane, kin store.SubagentEffects) {
	for _, ended := range kin.Stopped {
		if ended.Outcome.SessionKey == l.key {
			r.announce(l, ended)
			continue
		}
		child := r.enter(ended.Outcome.SessionKey)
		child.admission.Lock()
		r.announce(child, ended)
		child.admission.Unlock()
		r.leave(child)
		if r.OnDisown != nil {
			r.OnDisown(child.key)
		}
	}
	if kin.Parent != "" {
		parent := r.enter(kin.Parent)
		r.wake(parent, kin.Seq, "")
		r.leave(parent)
	}
}
