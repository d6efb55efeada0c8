package catalog

import (
	"context"
	"sync"
	"time"
)

const (
	// A server may be restarted with another window or model, so no answer is kept for good.
	keepAnswer = time.Minute
	keepGuess  = 2 * time.Second
	maxAnswers = 1024 // model names come from users
)

// memo remembers servers' answers, and lets one caller at a time ask each question.
type memo[T any] struct {
	mu    sync.Mutex
	slots map[string]*slot[T]
}

type slot[T any] struct {
	turn  chan struct{} // a lock that a caller can give up waiting for
	value T
	until time.Time
}

// get returns the answer to a question. When it is stale, ask is given the last one and returns
// the new one, and whether that is firm enough to keep for long.
func (m *memo[T]) get(ctx context.Context, question string, ask func(last T) (T, bool)) (value T) {
	m.mu.Lock()
	s := m.slots[question]
	if s == nil {
		if m.slots == nil || len(m.slots) >= maxAnswers {
			m.slots = map[string]*slot[T]{}
		}
		s = &slot[T]{turn: make(chan struct{}, 1)}
		m.slots[question] = s
	}
	m.mu.Unlock()

	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return value
	}
	if time.Now().Before(s.until) {
		return s.value
	}
	value, firm := ask(s.value)
	if ctx.Err() == nil { // one caller's impatience says nothing about the server
		s.value, s.until = value, time.Now().Add(keepGuess)
		if firm {
			s.until = time.Now().Add(keepAnswer)
		}
	}
	return value
}
