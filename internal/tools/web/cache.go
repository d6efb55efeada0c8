package web

import (
	"slices"
	"sync"
	"time"
)

// pageCache keeps the most recent long pages, so that parts fetched by separate calls come from the same text.
type pageCache struct {
	mu      sync.Mutex
	entries []cachedPage
}

type cachedPage struct {
	fetched
	key   string
	until time.Time
}

func (p *pageCache) get(key string) (fetched, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, k := range p.entries {
		if k.key == key && time.Now().Before(k.until) {
			return k.fetched, true
		}
	}
	return fetched{}, false
}

func (p *pageCache) put(key string, got fetched, ttl time.Duration) {
	const most, mostBytes = 8, 32 << 20
	p.mu.Lock()
	defer p.mu.Unlock()
	p.entries = slices.DeleteFunc(p.entries, func(k cachedPage) bool { return k.key == key || time.Now().After(k.until) })
	p.entries = slices.Insert(p.entries[:min(len(p.entries), most-1)], 0, cachedPage{got, key, time.Now().Add(ttl)})
	total := 0
	p.entries = slices.DeleteFunc(p.entries, func(k cachedPage) bool {
		total += len(k.document)
		return total > mostBytes && k.document != nil
	})
}
