package catalog

import (
	"context"
	"sync"
	"time"
)

const (
	// A server may be restarted with another window or model, so no answer is kept for good.
	cacheTTL        = time.Minute
	uncertainTTL    = 2 * time.Second
	maxCacheEntries = 1024 // model names come from users
)

// cache remembers servers' answers, and lets one caller at a time ask each question.
type cache[T any] struct {
	mu      sync.Mutex
	entries map[string]*cacheEntry[T]
}

type cacheEntry[T any] struct {
	lock  chan struct{} // a lock that a caller can give up waiting for
	value T
	until time.Time
}

// get returns the answer to a question. When it is stale, ask is given the last one and returns
// the new one, and whether that is firm enough to keep for long.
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
	if ctx.Err() == nil { // one caller's impatience says nothing about the server
		s.value, s.until = value, time.Now().Add(uncertainTTL)
		if certain {
			s.until = time.Now().Add(cacheTTL)
		}
	}
	return value
}
