package runner

// InMemory counts the sessions and the awaited inputs that the runner holds on to.
func (r *Runner) InMemory() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.lanes) + len(r.waiters)
}
