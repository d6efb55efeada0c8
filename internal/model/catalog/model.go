package catalog

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"chela/internal/core/llm"
)

const (
	defaultMaxTokens = 8192
	// maxTokensCap limits the output unless the config sets a higher limit. Providers count the limit, not the
	// actual reply, against the window, the rate limit and the remaining credit.
	maxTokensCap = 32_000
	// reasoningTimeout is how long a model may reason with no output. Over eight minutes have been seen.
	reasoningTimeout = 20 * time.Minute
)

// describe builds a model from the catalogue, its server and the config, where each source overrides the one
// before. It also returns what the server reported, if it was asked, and whether any source states which input
// types the model accepts.
func (c *Catalog) describe(ctx context.Context, ch modelRef, e endpoint, keys []key) (m llm.Model, info modelInfo, inputKnown bool) {
	p, entry := ch.provider, ch.provider.entry(ch.id)
	known := c.specAt(ch, e)
	m = llm.Model{
		Provider: p.id, ID: ch.id, Name: cmp.Or(entry.Name, known.Name, ch.id),
		API: e.api, BaseURL: e.baseURL, Headers: mergeHeaders(p.Headers, entry.Headers),
	}
	if e.azure != nil && e.api != apiAnthropic {
		m.KeyHeader = "Api-Key"
	}
	switch {
	case e.azure != nil, e.api == apiBedrock, p.signsForAWS(): // these have nothing to ask, even behind a private address
	case e.hostedBy != nil && !e.local && (known.ID != "" || len(keys) == 0): // a hosted service has nothing to add
	case e.kind != "", e.local && cmp.Or(entry.ContextWindow, entry.ContextTokens) <= localWindow:
		info = c.serverModelInfo(ctx, c.server(e, m.Headers, keys), ch.id)
	}
	info.remote = info.remote || e.hostedBy != nil && !e.local

	m.ContextWindow, m.WindowSource = c.window(ch, e, known, info)
	m.MaxTokens = min(cmp.Or(known.MaxTokens, defaultMaxTokens), maxTokensCap, m.ContextWindow/4)
	if set := cmp.Or(entry.MaxTokens, p.MaxTokens); set > 0 {
		m.MaxTokens = min(set, m.ContextWindow/2)
	}
	m.MaxTokens = max(m.MaxTokens, 1)
	m.Reasoning = *cmp.Or(entry.Reasoning, new(llm.On(known.Reasoning) || info.reasoning))
	m.Images = acceptsImages(known.Input) || info.images
	if entry.Input != nil {
		m.Images = acceptsImages(entry.Input)
	}

	// Optional features depend on the server at the address and not on the provider's name, because a
	// proxy may refuse them.
	if s := cmp.Or(e.hostedBy, c.services.byName(info.kind), c.services.byName(e.kind)); s != nil {
		m.Compat, m.SessionHeader = s.Compat, s.SessionHeader
	} else if p.service != nil && (p.service.local() || p.service.BaseURL == "") {
		m.Compat, m.SessionHeader = p.service.Compat, p.service.SessionHeader
	}
	if info.noTools {
		m.Compat.SupportsTools = new(false)
	}
	if info.toolsInPrompt {
		m.Compat.ToolsInPrompt = new(true)
	}
	m.Compat = overlay(m.Compat, known.Compat, quirks(ch.id, e, known, info), p.Compat, entry.Compat)

	// Any other local server could be a proxy for a paid service, so it is not assumed to be free.
	selfHosted := !info.remote && (info.kind != "" || e.kind != "" || p.service != nil && p.service.local() && !p.service.resells())
	m.Price = price(known, entry.Cost, e, selfHosted, time.Now())
	m.Cheaper = cheaperModel(m, e)

	first, idle := 5*time.Minute, 2*time.Minute
	if e.local { // reading a long prompt on a CPU is slow, and silent
		first, idle = 30*time.Minute, 5*time.Minute
	}
	if selfHosted && e.local { // such a server may send nothing while the model writes a tool call
		idle = first
	}
	m.FirstTokenTimeout = seconds(cmp.Or(p.FirstTokenTimeoutSeconds, p.TimeoutSeconds), first)
	m.IdleTimeout = seconds(cmp.Or(p.IdleTimeoutSeconds, p.TimeoutSeconds), idle)
	if cmp.Or(p.IdleTimeoutSeconds, p.TimeoutSeconds) == nil {
		m.ReasoningTimeout = max(idle, reasoningTimeout)
	}
	return m, info, entry.Input != nil || known.Input != nil || known.ContextWindow > 0 && known.ID != "" || info.kind == ollama || info.kind == llamaCpp
}

// specAt returns what the catalogue knows of a model at an endpoint.
func (c *Catalog) specAt(ch modelRef, e endpoint) (known spec) {
	p, s := ch.provider, cmp.Or(e.azure, e.hostedBy, ch.provider.service)
	if e.api == apiBedrock && !s.isBedrock() {
		s = c.services.byName(amazonBedrock)
	}
	switch {
	case s.isAzure():
		known = s.ownSpec(c.services.azureSpec(s, c.deployed(p, ch.id)), ch.id)
	case s.isBedrock():
		if known = c.services.bedrockSpec(s, ch.id, e.api); known.ID == "" && c.deployed(p, ch.id) != ch.id {
			// The id of an application's own profile names neither the model nor the area.
			known = s.ownSpec(c.services.bedrockSpec(s, "arn:/"+c.deployed(p, ch.id), e.api), ch.id)
		}
	default:
		known = c.services.spec(s, ch.id)
	}
	if p.service != nil && p.service.userDefined && s != p.service {
		known = p.service.ownSpec(known, ch.id) // the user's own name for a service that chela knows
	}
	return known
}

// cheaperModel names the provider's small model, if the provider's own servers are used and that model costs at most half.
func cheaperModel(m llm.Model, e endpoint) string {
	if e.hostedBy == nil {
		return ""
	}
	small, ok := e.hostedBy.row(e.hostedBy.SmallModel)
	if !ok || small.Cost.Input == nil || 2**small.Cost.Input > m.Price.Input {
		return ""
	}
	return m.Provider + "/" + small.ID
}

func seconds(set *int, fallback time.Duration) time.Duration {
	if set == nil {
		return fallback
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
