package catalog

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"chela/internal/core/llm"
)

const (
	usualReply = 8192
	// longestReply holds unless the config says more. Providers count the limit, not the reply,
	// against the window, the rate limit and the credit left.
	longestReply = 32_000
	// silentReasoning is how long a model may reason with no output. Over eight minutes have been seen.
	silentReasoning = 20 * time.Minute
)

// describe fills in a model from the catalogue, its server and the config, in rising order of
// authority. It also returns what the server said, if it was asked, and whether anybody has said
// what the model takes as input.
func (c *Catalog) describe(ctx context.Context, ch choice, e endpoint, keys []key) (m llm.Model, said facts, inputKnown bool) {
	p, entry := ch.provider, ch.provider.entry(ch.id)
	known := c.services.spec(cmp.Or(e.host, p.service), ch.id)
	if p.service != nil && p.service.added && e.host != nil && e.host != p.service {
		known = p.service.ownSpec(known, ch.id) // the user's own name for a service that chela knows
	}
	m = llm.Model{
		Provider: p.id, ID: ch.id, Name: cmp.Or(entry.Name, known.Name, ch.id),
		API: e.api, BaseURL: e.baseURL, Headers: mergeHeaders(p.Headers, entry.Headers),
	}
	switch {
	case e.host != nil && !e.local && (known.ID != "" || len(keys) == 0): // a hosted service has nothing to add
	case e.kind != "", e.local && cmp.Or(entry.ContextWindow, entry.ContextTokens) <= localWindow:
		said = c.askAbout(ctx, c.server(e, m.Headers, keys), ch.id)
	}
	said.remote = said.remote || e.host != nil && !e.local

	m.ContextWindow, m.WindowSource = c.window(ch, e, known, said)
	m.MaxTokens = min(cmp.Or(known.MaxTokens, usualReply), longestReply, m.ContextWindow/4)
	if set := cmp.Or(entry.MaxTokens, p.MaxTokens); set > 0 {
		m.MaxTokens = min(set, m.ContextWindow/2)
	}
	m.MaxTokens = max(m.MaxTokens, 1)
	m.Reasoning = *cmp.Or(entry.Reasoning, new(llm.On(known.Reasoning) || said.reasoning))
	m.Images = seesImages(known.Input) || said.images
	if entry.Input != nil {
		m.Images = seesImages(entry.Input)
	}

	// Extras go by who answers at the address, not by the provider's name: a proxy may refuse them.
	if s := cmp.Or(e.host, c.services.named(said.kind), c.services.named(e.kind)); s != nil {
		m.Compat, m.SessionHeader = s.Compat, s.SessionHeader
	} else if p.service != nil && (p.service.local() || p.service.BaseURL == "") {
		m.Compat, m.SessionHeader = p.service.Compat, p.service.SessionHeader
	}
	if said.noTools {
		m.Compat.SupportsTools = new(false)
	}
	if said.toolsInPrompt {
		m.Compat.ToolsInPrompt = new(true)
	}
	m.Compat = m.Compat.Merge(known.Compat).Merge(quirks(ch.id, e, known, said)).Merge(p.Compat).Merge(entry.Compat)

	// Any other server nearby may well be a proxy for a service that charges.
	selfHosted := !said.remote && (said.kind != "" || e.kind != "" || p.service != nil && p.service.local() && !p.service.resells())
	m.Price = price(known, entry.Cost, e, selfHosted, time.Now())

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
		m.ReasoningTimeout = max(idle, silentReasoning)
	}
	return m, said, entry.Input != nil || known.Input != nil || known.ContextWindow > 0 && known.ID != "" || said.kind == ollama || said.kind == llamaCpp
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
