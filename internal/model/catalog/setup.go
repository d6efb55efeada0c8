package catalog

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"chela/internal/base/texts"
	"chela/internal/config"
)

// Provider is a provider as set-up sees it, before any model is chosen.
type Provider struct {
	ID          string
	Name        string
	KeyPage     string // where people get a key
	BuiltIn     bool
	Prominent   bool   // well known, or set up here
	Hosted      bool   // a built-in service that wants a key
	Local       bool   // its address is on this machine or near it
	Address     string // safe to show
	KeyVar      string // the variable that holds this provider's key and no other's, if there is one
	AddressVar  string
	KeySource   string // where the first usable key is, if there is one
	Running     bool   // its server was queried and listed some models
	CanSignIn   bool   // `chela login` knows it
	SignedIn    bool   // its first key is a sign-in, which may have ended
	Region      string // set for Amazon Bedrock
	Deployments bool   // its models have names that the user gave them
}

// Providers lists the configured providers and then the built-in ones. It asks only the servers
// that the search for a default model would.
func (c *Catalog) Providers(ctx context.Context, agent config.Agent) []Provider {
	ring := c.keyringFor(agent)
	lists := c.allServerModels(ctx, ring, c.serversToQuery())
	all := make([]Provider, len(c.providers))
	for i, p := range c.providers {
		all[i] = c.summary(ring, p)
		all[i].Running = slices.ContainsFunc(lists, func(l modelList) bool { return l.provider == p && len(l.models) > 0 })
	}
	return all
}

// Provider finds a provider by its id or an alias, without using the network.
func (c *Catalog) Provider(agent config.Agent, name string) (Provider, bool) {
	p := c.provider(name)
	if p == nil {
		return Provider{}, false
	}
	return c.summary(c.keyringFor(agent), p), true
}

func (c *Catalog) summary(ring keyring, p *provider) Provider {
	e, _ := c.endpoint(p, "") // a bad address is reported when a model is asked for
	summary := Provider{ID: p.id, Name: p.id, Prominent: p.prominent() || ring.isSetUp(p), Local: e.local, Address: Address(e.baseURL)}
	if s := p.service; s != nil {
		summary.BuiltIn, summary.Name, summary.KeyPage, summary.AddressVar = true, cmp.Or(s.Name, p.id), s.KeyPage, s.BaseURLVar
		summary.KeyVar, summary.Hosted = cmp.Or(s.KeyVars...), !s.local() && len(s.keyVars()) > 0
		summary.CanSignIn = s.SignInURL != "" && e.baseURL == strings.TrimRight(s.BaseURL, "/")
	}
	if summary.Deployments = e.azure != nil || p.service.isAzure(); p.service.isBedrock() {
		_, region := bedrockHost(hostOf(e.baseURL))
		summary.Region = cmp.Or(region, p.region(c.cfg.Env))
	}
	keys, _ := forEndpoint(ring.keys(p), e)
	summary.SignedIn = len(keys) > 0 && keys[0].SignedIn
	if i := slices.IndexFunc(keys, func(k key) bool { return k.Usable() }); i >= 0 {
		summary.KeySource = keys[i].Source
	}
	return summary
}

// ModelsOf lists the ids of a provider's models, its default first. Its server is asked if it is
// local, or if neither the config nor the catalogue has any.
func (c *Catalog) ModelsOf(ctx context.Context, agent config.Agent, name string) ([]string, error) {
	p, ring := c.provider(name), c.keyringFor(agent)
	if p == nil {
		return nil, c.unknownProvider(name)
	}
	first, err := c.providerDefault(ctx, ring, p)
	if err != nil {
		return nil, err
	}
	listed := c.offeredModels(ring, p)
	if !slices.Contains(listed, first.id) {
		return slices.Clone(c.serverModels(ctx, ring, p).models), nil
	}
	// Listing one of a local server's models in the config must not hide the others.
	if e, _ := c.endpoint(p, ""); e.local && !p.isHostedService() {
		for _, id := range c.serverModels(ctx, ring, p).models {
			if !slices.Contains(listed, id) {
				listed = append(listed, id)
			}
		}
	}
	return listed, nil
}

// Unreachable lists the providers of the user's catalogue that have no address there or in the
// config. Such an id is most likely mistyped.
func (c *Catalog) Unreachable() (problems []string) {
	for _, p := range c.providers {
		if p.configured || !p.service.userDefined || p.service.BaseURL != "" || p.service.BaseURLVar != "" {
			continue
		}
		var ids []string
		for _, other := range c.providers {
			if other != p {
				ids = append(ids, other.id)
			}
		}
		advice := "give it a baseUrl"
		if near := texts.Nearest(p.id, ids); near != "" {
			advice = "did you mean " + near + "? Otherwise " + advice
		}
		problems = append(problems, fmt.Sprintf("%s describes the provider %q, which is neither built in nor configured; %s", config.CatalogueFile, p.id, advice))
	}
	return problems
}
