package link

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"chela/internal/base/clock"
	"chela/internal/chat/channel"
)

// longestWait is how long a request may wait for a rate limit. For a longer wait the caller gets an error with
// RetryAfter, so that it can store the wait and serve other chats meanwhile.
const longestWait = 6 * time.Second

// Limiter spaces out requests. Those with the same key share a rate limit. The zero Limiter is ready for use.
type Limiter struct {
	mu      sync.Mutex
	buckets map[string]*bucket
}

type bucket struct {
	turn  chan struct{}
	next  time.Time
	users int
}

// bucket returns the state of a key, and drops the states of keys that are idle. The caller holds p.mu.
func (p *Limiter) bucket(key string) *bucket {
	const idle = time.Minute // after this long, any key may make a full burst again
	if p.buckets == nil {
		p.buckets = map[string]*bucket{}
	}
	if p.buckets[key] == nil {
		maps.DeleteFunc(p.buckets, func(_ string, l *bucket) bool { return l.users == 0 && time.Since(l.next) > idle })
		p.buckets[key] = &bucket{turn: make(chan struct{}, 1)}
	}
	return p.buckets[key]
}

// Acquire waits until a request under key may be made, and keeps others waiting until done is called.
func (p *Limiter) Acquire(ctx context.Context, key string) (done func(), err error) {
	var l *bucket
	p.locked(func() { l = p.bucket(key); l.users++ })
	leave := func() { p.locked(func() { l.users-- }) }
	select {
	case l.turn <- struct{}{}:
	case <-ctx.Done():
		leave()
		return nil, ctx.Err()
	}
	done = func() { <-l.turn; leave() }
	for err == nil {
		var next time.Time
		p.locked(func() { next = l.next })
		wait := time.Until(next)
		if wait <= 0 {
			return done, nil
		}
		if deadline, ok := ctx.Deadline(); wait > longestWait || ok && deadline.Before(next) {
			err = &channel.Error{Err: errors.New("the platform's rate limit has been reached"), RetryAfter: wait}
		} else if !clock.Sleep(ctx, wait) {
			err = ctx.Err()
		}
	}
	done()
	return nil, err
}

// Wait is Acquire followed by Record, for requests that need not wait for each other's answers.
func (p *Limiter) Wait(ctx context.Context, key string, gap time.Duration, burst int) error {
	done, err := p.Acquire(ctx, key)
	if err != nil {
		return err
	}
	defer done()
	p.Record(key, gap, burst)
	return nil
}

// Pause blocks all requests under key for d.
func (p *Limiter) Pause(key string, d time.Duration) {
	p.locked(func() {
		l := p.bucket(key)
		l.next = later(l.next, time.Now().Add(d))
	})
}

// Record counts a request against a rate of one request per gap, with bursts of up to burst requests.
func (p *Limiter) Record(key string, gap time.Duration, burst int) {
	p.locked(func() {
		l := p.bucket(key)
		l.next = later(l.next, time.Now().Add(-gap*time.Duration(burst-1))).Add(gap)
	})
}

func (p *Limiter) locked(do func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	do()
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
