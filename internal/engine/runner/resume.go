package runner

// Serve runs an input that the store has added to a session's queue, with the sequence number seq.
func (r *Runner) Serve(key string, seq int64) {
	l := r.acquireLane(key)
	defer r.releaseLane(l)
	r.wake(l, seq, "")
}

// Resume continues a session whose work changed in the store: its parked run was answered, or an earlier process left
// it unfinished. If another process has finished an input that callers here wait for, they are notified.
func (r *Runner) Resume(key string) error {
	l := r.acquireLane(key)
	defer r.releaseLane(l)
	r.mu.Lock()
	var awaited []string
	for id := range r.waiters {
		awaited = append(awaited, id)
	}
	r.mu.Unlock()

	l.admission.Lock()
	for _, id := range awaited {
		if outcome, err := r.Store.Outcome(r.afterCommit(), id); err == nil && outcome != nil && outcome.SessionKey == key && l.active == nil {
			r.mu.Lock()
			r.notifyWaiters(id, WaitResult{Outcome: *outcome})
			r.mu.Unlock()
		}
	}
	l.admission.Unlock()
	return r.wakeIfOurs(l)
}
