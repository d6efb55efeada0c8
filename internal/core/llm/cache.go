package llm

import (
	"slices"
	"time"
)

// CacheRetention is how long a request asks the provider to keep its prompt cached.
type CacheRetention string

// The kinds of retention.
const (
	CacheShort CacheRetention = ""     // what the provider gives unasked
	CacheLong  CacheRetention = "long" // an hour at Anthropic, and up to a day at OpenAI
	CacheNone  CacheRetention = "none" // nothing, where the provider lets a request choose that
	// CachePrompt keeps the tools and the system prompt for an hour, and none of the messages.
	CachePrompt CacheRetention = "prompt"
	// CacheMixed follows a request with CachePrompt: it keeps that hour, and adds the messages for the short time.
	CacheMixed CacheRetention = "mixed"
)

// Long reports whether r writes only to the longer of a provider's two caches.
func (r CacheRetention) Long() bool { return r == CacheLong || r == CachePrompt }

const (
	defaultCacheLife = 5 * time.Minute
	longCacheLife    = time.Hour
	longWriteFactor  = 2 // writing to the long cache costs this many times the input price
)

// CacheLife returns how long a cached prompt can be counted on after its last use.
func (m Model) CacheLife(retention CacheRetention) time.Duration {
	life := defaultCacheLife
	if m.Compat.CacheTTLSeconds > 0 {
		life = time.Duration(m.Compat.CacheTTLSeconds) * time.Second
	}
	if retention.Long() {
		return max(life, longCacheLife)
	}
	return life
}

// SellsLongCache reports whether the provider is known to keep a cache for longer at a higher price, so that there is a
// choice to make.
func (m Model) SellsLongCache() bool {
	return m.Compat.CacheControlFormat == "anthropic" && On(m.Compat.SupportsLongCacheRetention)
}

// For returns the prices of a request with the given retention.
func (p Price) For(retention CacheRetention) Price {
	if !retention.Long() || p.CacheWrite <= p.Input { // a provider that writes for free does so for any length of time
		return p
	}
	p.CacheWrite, p.Tiers = longWriteFactor*p.Input, slices.Clone(p.Tiers)
	for i, tier := range p.Tiers {
		p.Tiers[i].CacheWrite = longWriteFactor * tier.Input
	}
	return p
}
