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

// longestWait is how long a request may wait for a rate limit. A longer wait is the caller's, who
// can keep it on disk and serve other chats meanwhile.
const longestWait = 6 * time.Second

// Pacer spaces out the requests that share a rate limit, which a key names. The zero Pacer is ready.
type Pacer struct {
	mu    sync.Mutex
	lanes map[string]*lane
}

type lane struct {
	turn  chan struct{}
	next  time.Time
	users int
}

// lane needs p.mu.
func (p *Pacer) lane(key string) *lane {
	const idle = time.Minute // long enough for any burst to have been earned again
	if p.lanes == nil {
		p.lanes = map[string]*lane{}
	}
	if p.lanes[key] == nil {
		maps.DeleteFunc(p.lanes, func(_ string, l *lane) bool { return l.users == 0 && time.Since(l.next) > idle })
		p.lanes[key] = &lane{turn: make(chan struct{}, 1)}
	}
	return p.lanes[key]
}

// Turn waits until a request under key may be made, and keeps others waiting until done is called.
func (p *Pacer) Turn(ctx context.Context, key string) (done func(), err error) {
	var l *lane
	p.locked(func() { l = p.lane(key); l.users++ })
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

// Take waits for a turn and spends it at once, for requests that need not wait for each other's answers.
func (p *Pacer) Take(ctx context.Context, key string, gap time.Duration, burst int) error {
	done, err := p.Turn(ctx, key)
	if err != nil {
		return err
	}
	defer done()
	p.Spend(key, gap, burst)
	return nil
}

// Hold lets no request under key be made for d.
func (p *Pacer) Hold(key string, d time.Duration) {
	p.locked(func() {
		l := p.lane(key)
		l.next = later(l.next, time.Now().Add(d))
	})
}

// Spend counts a request against a rate of one every gap, of which burst may be saved up.
func (p *Pacer) Spend(key string, gap time.Duration, burst int) {
	p.locked(func() {
		l := p.lane(key)
		l.next = later(l.next, time.Now().Add(-gap*time.Duration(burst-1))).Add(gap)
	})
}

func (p *Pacer) locked(do func()) {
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
