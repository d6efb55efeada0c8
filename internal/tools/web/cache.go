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
	key, text string
	until     time.Time
}

func (p *pageCache) get(key string) (string, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, k := range p.entries {
		if k.key == key && time.Now().Before(k.until) {
			return k.text, true
		}
	}
	return "", false
}

func (p *pageCache) put(key, text string, ttl time.Duration) {
	const most = 8
	p.mu.Lock()
	defer p.mu.Unlock()
	p.entries = slices.DeleteFunc(p.entries, func(k cachedPage) bool { return k.key == key || time.Now().After(k.until) })
	p.entries = slices.Insert(p.entries[:min(len(p.entries), most-1)], 0, cachedPage{key, text, time.Now().Add(ttl)})
}
