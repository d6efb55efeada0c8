package telegram

import (
	"context"
	"maps"
	"strings"
	"sync"
	"time"
)

// Telegram allows about 30 messages a second in all, one a second in a chat, and 20 a minute in a
// group. The gaps leave room for the burst within the first and the last of those.
const (
	burst      = 5
	overallGap = time.Second / (30 - burst)
	directGap  = time.Second
	groupGap   = time.Minute / (20 - burst)

	overall = "" // is no chat's id
)

// pacer spaces messages out. It keeps, for each chat, the time at which the whole burst is free again.
type pacer struct {
	mu     sync.Mutex
	rested map[string]time.Time
}

func (p *pacer) wait(ctx context.Context, chat string) error {
	gap := directGap
	if strings.HasPrefix(chat, "-") || strings.HasPrefix(chat, "@") {
		gap = groupGap
	}
	if err := p.take(ctx, chat, gap); err != nil {
		return err
	}
	return p.take(ctx, overall, overallGap)
}

// take books nothing ahead, so a preview that is given up costs the reply no turn.
func (p *pacer) take(ctx context.Context, key string, gap time.Duration) error {
	for wait := p.try(key, gap); wait > 0; wait = p.try(key, gap) {
		if err := sleep(ctx, wait); err != nil {
			return err
		}
	}
	return nil
}

func (p *pacer) try(key string, gap time.Duration) (wait time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	if p.rested == nil {
		p.rested = map[string]time.Time{}
	}
	maps.DeleteFunc(p.rested, func(_ string, at time.Time) bool { return at.Before(now) })
	at, busy := p.rested[key]
	if !busy {
		at = now
	}
	if wait = at.Sub(now) - (burst-1)*gap; wait <= 0 {
		p.rested[key] = at.Add(gap)
	}
	return wait
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
