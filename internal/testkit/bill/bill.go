// Package bill prices requests as a provider with a prompt cache would. Under synctest, a week of them takes seconds.
package bill

import (
	"crypto/sha256"
	"fmt"
	"sync"
	"time"

	"chela/internal/core/llm"
)

// Config is the config of a model that caches as Anthropic's do, at the prices of Claude Sonnet 4.6.
const Config = `models: {providers: {priced: {baseUrl: "http://model.invalid", api: "anthropic-messages", apiKey: "sk-test-0123456789",
	compat: {cacheControlFormat: "anthropic", supportsLongCacheRetention: true},
	models: [{id: "m", contextWindow: 1000000, cost: {input: 3, output: 15, cacheRead: 0.3, cacheWrite: 3.75}}]}}}`

// Model is the name of the model in Config.
const Model = "priced/m"

// Bill adds up what requests cost. Its zero value is ready for use, from any goroutine.
type Bill struct {
	mu      sync.Mutex
	expiry  map[string]time.Time // by the digest of a cached prefix
	dollars float64
}

// Charge adds a request to the bill, and returns its reply with the usage that the provider would report. The provider
// caches the prompt with the tools, and the whole request.
func (b *Bill) Charge(req llm.Request, reply llm.Message) llm.Message {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.expiry == nil {
		b.expiry = map[string]time.Time{}
	}
	digest, tokens, cached := sha256.New(), req.FixedTokens(), 0
	reach := func(store bool, retention llm.CacheRetention) {
		key := string(digest.Sum(nil))
		if req.Cache != llm.CacheNone && time.Now().Before(b.expiry[key]) {
			cached = tokens
		}
		if store && req.Cache != llm.CacheNone {
			b.expiry[key] = time.Now().Add(req.Model.CacheLife(retention))
		}
	}
	fmt.Fprint(digest, req.Model.Ref(), req.Tools, req.System)
	if req.Cache == llm.CacheMixed {
		reach(true, llm.CachePrompt)
	} else {
		reach(true, req.Cache)
	}
	fixed := tokens
	for i, m := range req.Messages {
		fmt.Fprint(digest, m.Role, m.Text(), len(m.Calls()))
		tokens += llm.EstimateTokens(m)
		if req.Cache != llm.CachePrompt {
			reach(i == len(req.Messages)-1, req.Cache)
		}
	}
	reply.Usage = llm.Usage{CacheRead: cached, CacheWrite: tokens - cached, Output: llm.EstimateTokens(reply)}
	switch req.Cache {
	case llm.CacheNone:
		reply.Usage.Input, reply.Usage.CacheWrite = tokens, 0
	case llm.CachePrompt:
		reply.Usage.Input, reply.Usage.CacheWrite = tokens-fixed, fixed-cached
	default:
	}
	b.dollars += reply.Usage.Priced(req.Model.Price.For(req.Cache)).Cost.Total
	return reply
}

// Dollars returns the total so far.
func (b *Bill) Dollars() float64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.dollars
}
