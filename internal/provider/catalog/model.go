package catalog

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"chela/internal/config"
	"chela/internal/llm"
)

const (
	usualReply = 8192
	// longestReply holds unless the config says more. Providers count the limit, not the reply,
	// against the window, the rate limit and the credit left.
	longestReply = 32_000
)

// describe fills in a model from the catalogue, its server and the config, in rising order of
// authority. It also returns what the server said, if it was asked.
func (c *Catalog) describe(ctx context.Context, ch choice, e endpoint, keys []key) (llm.Model, facts) {
	p, entry := ch.provider, ch.provider.entry(ch.id)
	var known spec
	if s := cmp.Or(e.host, p.service); s != nil {
		known = s.spec(ch.id)
	}
	m := llm.Model{
		Provider: p.id, ID: ch.id, Name: cmp.Or(entry.Name, ch.id),
		API: e.api, BaseURL: e.baseURL, Headers: mergeHeaders(p.Headers, entry.Headers),
		Price: mergePrice(known.price, entry.Cost),
	}
	m.Price.Unknown = m.Price.Free() && !e.local && entry.Cost.Input == nil && entry.Cost.Output == nil
	var said facts
	if e.kind != "" || (e.local && entry.ContextWindow == 0 && entry.ContextTokens == 0) {
		said = c.askAbout(ctx, c.server(e, m.Headers, keys), ch.id)
	}

	m.ContextWindow, m.WindowSource = c.window(ch, e, known, said)
	m.MaxTokens = min(cmp.Or(known.maxTokens, usualReply), longestReply, m.ContextWindow/4)
	if set := cmp.Or(entry.MaxTokens, p.MaxTokens); set > 0 {
		m.MaxTokens = min(set, m.ContextWindow/2)
	}
	m.MaxTokens = max(m.MaxTokens, 1)
	m.Reasoning = *cmp.Or(entry.Reasoning, new(known.reasoning || said.reasoning))
	m.Images = known.images || said.images
	if entry.Input != nil {
		m.Images = slices.ContainsFunc(entry.Input, func(kind string) bool { return strings.EqualFold(kind, "image") })
	}

	// Extras go by who answers at the address, not by the provider's name: a proxy may refuse them.
	if s := cmp.Or(e.host, serviceNamed(said.kind), serviceNamed(e.kind)); s != nil {
		m.Compat = s.compat
	} else if p.service != nil && p.service.local {
		m.Compat = p.service.compat
	}
	if said.noTools {
		m.Compat.SupportsTools = new(false)
	}
	m.Compat = m.Compat.Merge(known.compat).Merge(quirks(ch.id, e, known, said)).Merge(p.Compat).Merge(entry.Compat)

	first, idle := 5*time.Minute, 2*time.Minute
	if e.local { // reading a long prompt on a CPU is slow, and silent
		first, idle = 30*time.Minute, 5*time.Minute
	}
	m.FirstTokenTimeout = seconds(cmp.Or(p.FirstTokenTimeoutSeconds, p.TimeoutSeconds), first)
	m.IdleTimeout = seconds(cmp.Or(p.IdleTimeoutSeconds, p.TimeoutSeconds), idle)
	return m, said
}

func seconds(set *int, usual time.Duration) time.Duration {
	if set == nil {
		return usual
	}
	return time.Duration(*set) * time.Second
}

func mergeHeaders(layers ...map[string]string) map[string]string {
	merged := map[string]string{}
	for _, layer := range layers {
		for name, value := range layer {
			merged[http.CanonicalHeaderKey(name)] = value
		}
	}
	return merged
}

// mergePrice charges cached tokens as input when their price is unknown, so that a spending
// ceiling errs on the safe side.
func mergePrice(known llm.Price, set config.ModelCost) llm.Price {
	input := *cmp.Or(set.Input, &known.Input)
	if known.Input == 0 || input == 0 {
		known.CacheRead, known.CacheWrite = input, input
	}
	return llm.Price{
		Input:      input,
		Output:     *cmp.Or(set.Output, &known.Output),
		CacheRead:  *cmp.Or(set.CacheRead, &known.CacheRead),
		CacheWrite: *cmp.Or(set.CacheWrite, &known.CacheWrite),
	}
}
