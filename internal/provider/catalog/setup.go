package catalog

import (
	"cmp"
	"context"
	"slices"

	"chela/internal/config"
)

// Provider is a provider as set-up sees it, before any model is chosen.
type Provider struct {
	ID         string
	Name       string
	KeyPage    string // where people get a key
	BuiltIn    bool
	Prominent  bool   // well known, or set up here
	Hosted     bool   // a built-in service that wants a key
	Local      bool   // its address is on this machine or near it
	Address    string // fit to be shown
	KeyVar     string // the variable that a built-in provider's key is read from
	AddressVar string
	KeySource  string // where the first usable key is, if there is one
	Running    bool   // it was asked for its models, and has some
}

// APIs lists the wire protocols, the usual one first.
func APIs() []string {
	return []string{apiCompletions, apiAnthropic, apiResponses, apiAzure, apiGoogle, apiOllama}
}

// Providers lists the configured providers and then the built-in ones. It asks only the servers
// that the search for a default model would.
func (c *Catalog) Providers(ctx context.Context, agent config.Agent) []Provider {
	ring := c.ring(agent)
	offers := c.askAll(ctx, ring, c.servers())
	all := make([]Provider, len(c.providers))
	for i, p := range c.providers {
		all[i] = c.summary(ring, p)
		all[i].Running = slices.ContainsFunc(offers, func(o offer) bool { return o.provider == p && len(o.models) > 0 })
	}
	return all
}

// Provider finds a provider by its id or an alias, without using the network.
func (c *Catalog) Provider(agent config.Agent, name string) (Provider, bool) {
	p := c.provider(name)
	if p == nil {
		return Provider{}, false
	}
	return c.summary(c.ring(agent), p), true
}

func (c *Catalog) summary(ring keyring, p *provider) Provider {
	e, _ := c.endpoint(p, "") // a bad address is reported when a model is asked for
	about := Provider{ID: p.id, Name: p.id, Prominent: p.prominent() || ring.isSetUp(p), Local: e.local, Address: Address(e.baseURL)}
	if s := p.service; s != nil {
		about.BuiltIn, about.Name, about.KeyPage, about.AddressVar = true, cmp.Or(s.Name, p.id), s.KeyPage, s.BaseURLVar
		about.KeyVar = cmp.Or(s.keyVars()...)
		about.Hosted = !s.local() && about.KeyVar != ""
	}
	keys := ring.keys(p)
	if i := slices.IndexFunc(keys, func(k key) bool { return k.Usable() }); i >= 0 {
		about.KeySource = keys[i].Source
	}
	return about
}

// ModelsOf lists the ids of a provider's models, its default first. Its server is asked if neither
// the config nor the catalogue has any.
func (c *Catalog) ModelsOf(ctx context.Context, agent config.Agent, name string) ([]string, error) {
	p, ring := c.provider(name), c.ring(agent)
	if p == nil {
		return nil, c.unknownProvider(name)
	}
	first, err := c.defaultOf(ctx, ring, p)
	if err != nil {
		return nil, err
	}
	if listed := c.listed(p); slices.Contains(listed, first.id) {
		return listed, nil
	}
	return slices.Clone(c.ask(ctx, ring, p).models), nil
}
