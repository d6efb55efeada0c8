package web

import (
	"slices"
	"sync"
	"time"
)

// pages keeps the latest long texts, so that their parts fit together.
type pages struct {
	mu   sync.Mutex
	kept []keptPage
}

type keptPage struct {
	key, text string
	until     time.Time
}

func (p *pages) get(key string) (string, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, k := range p.kept {
		if k.key == key && time.Now().Before(k.until) {
			return k.text, true
		}
	}
	return "", false
}

func (p *pages) put(key, text string, ttl time.Duration) {
	const most = 8
	p.mu.Lock()
	defer p.mu.Unlock()
	p.kept = slices.DeleteFunc(p.kept, func(k keptPage) bool { return k.key == key || time.Now().After(k.until) })
	p.kept = slices.Insert(p.kept[:min(len(p.kept), most-1)], 0, keptPage{key, text, time.Now().Add(ttl)})
}
