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

// Adopt gets on with what an earlier process left in one session.
func (r *Runner) Adopt(key string) error {
	l := r.enter(key)
	defer r.leave(l)
	return r.rouse(l)
}

// announceSubagents acts on what a commit in l's session did to its relatives. It needs l.admission, and takes
// only the admission of lanes below l, so two calls never wait for each other.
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
