package link

import "sync"

const cacheSize = 1000

// Cache keeps at least the last cacheSize values that were put or used, and at most twice as many. The zero Cache is
// empty. It is safe for concurrent use.
type Cache[V any] struct {
	mu          sync.Mutex
	recent, old map[string]V
}

// Get returns what was put under key.
func (m *Cache[V]) Get(key string) (V, bool) {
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
func (m *Cache[V]) Put(key string, value V) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.put(key, value)
}

func (m *Cache[V]) put(key string, value V) {
	if m.recent == nil || len(m.recent) >= cacheSize {
		m.recent, m.old = map[string]V{}, m.recent
	}
	m.recent[key] = value
}

// Fetch returns the value under key. If there is none, it calls find, and keeps the result unless find fails.
func (m *Cache[V]) Fetch(key string, find func() (V, error)) (V, error) {
	if value, ok := m.Get(key); ok {
		return value, nil
	}
	value, err := find()
	if err == nil {
		m.Put(key, value)
	}
	return value, err
}
