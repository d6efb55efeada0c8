package catalog

import (
	"context"
	"sync"
	"time"
)

const (
	// A server may be restarted with another window or model, so every cached value expires.
	cacheTTL        = time.Minute
	uncertainTTL    = 2 * time.Second
	maxCacheEntries = 1024 // model names come from users
)

// cache holds what servers have reported, and lets only one caller at a time load each key.
type cache[T any] struct {
	mu      sync.Mutex
	entries map[string]*cacheEntry[T]
}

type cacheEntry[T any] struct {
	lock  chan struct{} // a lock that a caller can give up waiting for
	value T
	until time.Time
}

// get returns the value for key. If the value has expired, it calls load with the old value. load returns the new
// value, and whether it is certain enough to keep for the full cacheTTL.
func (m *cache[T]) get(ctx context.Context, key string, load func(last T) (T, bool)) (value T) {
	m.mu.Lock()
	s := m.entries[key]
	if s == nil {
		if m.entries == nil || len(m.entries) >= maxCacheEntries {
			m.entries = map[string]*cacheEntry[T]{}
		}
		s = &cacheEntry[T]{lock: make(chan struct{}, 1)}
		m.entries[key] = s
	}
	m.mu.Unlock()

	select {
	case s.lock <- struct{}{}:
		defer func() { <-s.lock }()
	case <-ctx.Done():
		return value
	}
	if time.Now().Before(s.until) {
		return s.value
	}
	value, certain := load(s.value)
	if ctx.Err() == nil { // a cancelled query says nothing about the server, so it is not cached
		s.value, s.until = value, time.Now().Add(uncertainTTL)
		if certain {
			s.until = time.Now().Add(cacheTTL)
		}
	}
	return value
}
