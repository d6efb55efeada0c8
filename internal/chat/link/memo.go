package link

import "sync"

const memoSize = 1000

// Memo remembers at least the last memoSize values that were put or used, and at most twice as many.
// The zero Memo is empty. It is safe for concurrent use.
type Memo[V any] struct {
	mu          sync.Mutex
	recent, old map[string]V
}

// Get returns what was put under key.
func (m *Memo[V]) Get(key string) (V, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	value, ok := m.recent[key]
	if !ok {
		if value, ok = m.old[key]; ok {
			m.put(key, value)
		}
	}
	return value, ok
}

// Put remembers a value.
func (m *Memo[V]) Put(key string, value V) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.put(key, value)
}

func (m *Memo[V]) put(key string, value V) {
	if m.recent == nil || len(m.recent) >= memoSize {
		m.recent, m.old = map[string]V{}, m.recent
	}
	m.recent[key] = value
}

// Fetch returns what was put under key, or else what find returns, which it keeps unless that fails.
func (m *Memo[V]) Fetch(key string, find func() (V, error)) (V, error) {
	if value, ok := m.Get(key); ok {
		return value, nil
	}
	value, err := find()
	if err == nil {
		m.Put(key, value)
	}
	return value, err
}
