// Package catalog decides which model a name stands for, at which address, and with which keys.
package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"chela/internal/base/secret"
	"chela/internal/base/texts"
	"chela/internal/config"
	"chela/internal/core/llm"
	"chela/internal/model/credential"
)

// Error says why a model cannot be used with the current settings, and what to change.
type Error struct {
	Kind    ErrorKind
	Message string
}

// ErrorKind names the failures that callers tell apart. It is zero for any other failure.
type ErrorKind int

// The kinds of Error.
const (
	NotSetUp         ErrorKind = iota + 1 // there is no key, no provider in the config and no local server
	NoKey                                 // the provider needs a key, and none is set
	UnusableKey                           // every key of the provider has expired or cannot be read
	ServerDown                            // the provider's server does not answer
	KeyRefused                            // the server will not list its models for this key
	NoModels                              // the server answers with no list of models
	UnknownProvider                       // no provider has that name
	MisspeltProvider                      // the same, but one has nearly that name
)

func (e *Error) Error() string { return e.Message }

func errorf(format string, args ...any) *Error { return ErrorKind(0).errorf(format, args...) }

func (k ErrorKind) errorf(format string, args ...any) *Error {
	return &Error{Kind: k, Message: fmt.Sprintf(format, args...)}
}

// KindOf returns the kind of the Error that err wraps, or zero.
func KindOf(err error) ErrorKind {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Kind
	}
	return 0
}

// Catalog is the providers of one config snapshot. It is safe for concurrent use.
type Catalog struct {
	cfg       *config.Config
	secrets   *secret.Set
	services  services
	aws       *credential.AWS
	providers []*provider // the configured ones by id, then the built-in ones

	modelLists cache[modelList]
	modelInfos cache[modelInfo]
	// offline is set if no server may be contacted.
	offline bool
}

// New makes a catalogue without using the network. Every provider key that it can see, in use or
// not, is added to secrets.
func New(cfg *config.Config, secrets *secret.Set) *Catalog {
	c := &Catalog{cfg: cfg, secrets: secrets, aws: credential.NewAWS(cfg.Env, secrets), services: builtIn().merge(cfg.Models.Catalogue)}
	taken := map[*service]bool{}
	for _, id := range slices.Sorted(maps.Keys(cfg.Models.Providers)) {
		p := &provider{id: id, Provider: cfg.Models.Providers[id], configured: true}
		// An alias with an address of its own is another provider, and must not get this one's keys.
		if s := c.services.byName(id); s != nil && (strings.EqualFold(id, s.id) || s.local() || p.BaseURL == "") {
			p.service, taken[s] = s, true
		}
		c.providers = append(c.providers, p)
	}
	for _, s := range c.services {
		if !taken[s] && !c.replacesBuiltIn() {
			c.providers = append(c.providers, &provider{id: s.id, service: s})
		}
	}
	c.registerSecrets()
	return c
}

func (c *Catalog) replacesBuiltIn() bool { return c.cfg.Models.Mode == "replace" }

// Resolve returns the model that ref names, with its keys. A ref is "provider/model", an alias, a
// model's id if only one provider has it, or a provider's id for its default model. The empty ref
// is the agent's primary model or, if it has none, that of the first provider that is set up.
// A failure is an *Error, or the context's error.
func (c *Catalog) Resolve(ctx context.Context, agent config.Agent, ref string) (llm.Route, error) {
	_, route, err := c.inspect(ctx, c.keyringFor(agent), agent, ref)
	if ctx.Err() != nil {
		return llm.Route{}, ctx.Err()
	}
	return route, err
}

// Check says why a model would not work, as far as can be told without asking any server. It opens
// no connection, and returns nil where only a server could tell.
func (c *Catalog) Check(agent config.Agent, ref string) error {
	ctx := context.Background()
	offline := &Catalog{cfg: c.cfg, secrets: c.secrets, services: c.services, aws: c.aws, providers: c.providers, offline: true}
	ring := offline.keyringFor(agent)
	ch, err := offline.resolveName(ctx, ring, agent, ref)
	if err == nil {
		entry, _, err := offline.buildRoute(ctx, ring, ch)
		if err == nil && entry.OnlySubscription() {
			return &Error{Message: SubscriptionAdvice}
		}
		return err
	}
	name, id, _ := strings.Cut(cmp.Or(strings.TrimSpace(ref), agent.Model.Primary), "/")
	if id == "" && (c.provider(name) != nil || slices.ContainsFunc(c.serversToQuery(), func(p *provider) bool { return p.configured })) {
		return nil
	}
	return err
}

// modelRef identifies a model by its provider and id.
type modelRef struct {
	provider *provider
	id       string
}

func (ch modelRef) ref() string { return ch.provider.id + "/" + ch.id }

func (c *Catalog) resolveName(ctx context.Context, ring keyring, agent config.Agent, ref string) (modelRef, error) {
	ref = cmp.Or(strings.TrimSpace(ref), strings.TrimSpace(agent.Model.Primary))
	if ref == "" {
		return c.defaultModel(ctx, ring)
	}
	const maxRef = 512
	if len(ref) > maxRef || strings.ContainsAny(ref, "\r\n\t") || texts.Printable(ref) != ref {
		return modelRef{}, errorf("%q is not a model's name; write provider/model", texts.Head(ref, 60))
	}
	ref, err := expandAlias(agent, ref)
	if err != nil {
		return modelRef{}, err
	}
	name, id, hasSlash := strings.Cut(ref, "/")
	p, id := c.provider(strings.TrimSpace(name)), strings.TrimSpace(id)
	if p == nil && isPlanName(name) {
		if p = c.provider(openAI); c.planOf(ring, p) == nil {
			return modelRef{}, NoKey.errorf("%s needs a ChatGPT plan; run `chela login openai`, or use openai/MODEL with OPENAI_API_KEY", name)
		}
	}
	// Many models are named like qwen/qwen3-32b, which is not always meant for the provider qwen.
	if p != nil && !p.prominent() && len(ring.keys(p)) == 0 {
		if found := c.findByModelID(ctx, ring, ref, false); len(found) == 1 && ring.isSetUp(found[0].provider) {
			return found[0], nil
		}
	}
	switch {
	case p != nil && id != "":
		return modelRef{p, p.modelID(id)}, nil
	case p != nil && hasSlash:
		return c.providerDefault(ctx, ring, p)
	}

	switch found := c.findByModelID(ctx, ring, ref, (p == nil || !p.prominent()) && !hasSlash); {
	case len(found) == 1:
		return found[0], nil
	case len(found) > 1:
		return modelRef{}, errorf("several providers have %q; write %s", ref, joinRefs(found))
	case p != nil:
		return c.providerDefault(ctx, ring, p)
	case hasSlash:
		return modelRef{}, c.unknownProvider(name)
	}
	return modelRef{}, c.unknownModel(agent, ref)
}

func expandAlias(agent config.Agent, ref string) (string, error) {
	var targets []string
	for target, entry := range agent.Models {
		if strings.EqualFold(strings.TrimSpace(entry.Alias), ref) {
			targets = append(targets, target)
		}
	}
	switch len(targets) {
	case 0:
		return ref, nil
	case 1:
		return targets[0], nil
	}
	slices.Sort(targets)
	return "", errorf("the alias %q stands for %s; change one in agents.defaults.models", ref, strings.Join(targets, " and "))
}

// provider finds a provider by id, preferring the exact spelling, then any case, then an alias.
func (c *Catalog) provider(name string) *provider {
	s := c.services.byName(name)
	for _, match := range []func(*provider) bool{
		func(p *provider) bool { return p.id == name },
		func(p *provider) bool { return strings.EqualFold(p.id, name) },
		func(p *provider) bool { return s != nil && p.service == s },
	} {
		if i := slices.IndexFunc(c.providers, match); i >= 0 {
			return c.providers[i]
		}
	}
	return nil
}

// findByModelID finds the providers that have a model, and returns only the best rank of them. Providers that are
// set up rank above those that are not; within each group, prominent providers and local servers rank first.
func (c *Catalog) findByModelID(ctx context.Context, ring keyring, id string, askServers bool) []modelRef {
	var ranks [4][]modelRef
	for _, p := range c.providers {
		listed := c.offeredModels(ring, p)
		i := slices.IndexFunc(listed, func(have string) bool { return strings.EqualFold(have, id) })
		if i < 0 {
			continue
		}
		rank := 0
		if !p.prominent() {
			rank++
		}
		if !ring.isSetUp(p) {
			rank += 2
		}
		ranks[rank] = append(ranks[rank], modelRef{p, listed[i]})
	}
	if len(ranks[0]) == 0 && askServers {
		for _, l := range c.allServerModels(ctx, ring, c.serversToQuery()) {
			if slices.Contains(l.models, id) || slices.Contains(l.models, id+":latest") {
				ranks[0] = append(ranks[0], modelRef{l.provider, id})
			}
		}
	}
	for _, found := range ranks {
		if len(found) > 0 {
			return found
		}
	}
	return nil
}

// knownModels returns the ids of a provider's models in the config and the built-in table.
func (c *Catalog) knownModels(p *provider) []string {
	var ids []string
	for _, m := range p.Models {
		if id := strings.TrimSpace(m.ID); id != "" {
			ids = append(ids, id)
		}
	}
	s := p.service
	if s == nil || p.BaseURL != "" && !s.featured() && s.BaseURL != "" && s.id != amazonBedrock && hostOf(p.BaseURL) != hostOf(s.BaseURL) {
		// The user's own server may share a built-in provider's name, but it has different models.
		if s = c.services.byAddress(p.BaseURL, nil); len(ids) > 0 {
			return ids
		}
	}
	if s != nil && !c.replacesBuiltIn() {
		for _, m := range s.Models {
			if !isPattern(m) && !slices.Contains(ids, m.ID) {
				ids = append(ids, m.ID)
			}
		}
	}
	return ids
}

func (c *Catalog) unknownProvider(name string) error {
	if why := unsupported(name); why != "" {
		return UnknownProvider.errorf("the provider %q is not supported: %s", name, why)
	}
	var ids []string
	for _, p := range c.providers {
		ids = append(ids, p.id)
	}
	if near := texts.Nearest(name, ids); near != "" {
		return MisspeltProvider.errorf("unknown provider %q; did you mean %q? To add your own, set models.providers.%s.baseUrl", name, near, name)
	}
	return UnknownProvider.errorf("unknown provider %q; set models.providers.%s.baseUrl in %s, or pick a model from `chela models list --all`",
		name, name, c.cfg.Paths.Config)
}

func (c *Catalog) unknownModel(agent config.Agent, ref string) error {
	var names []string
	for _, key := range slices.Sorted(maps.Keys(agent.Models)) {
		if alias := agent.Models[key].Alias; alias != "" {
			names = append(names, alias)
		}
	}
	for _, p := range c.providers {
		names = append(names, c.knownModels(p)...)
	}
	hint := ""
	if near := texts.Nearest(ref, names); near != "" {
		hint = fmt.Sprintf(" (did you mean %q?)", near)
	}
	return errorf("unknown model %q%s; write provider/model, or see `chela models list`", ref, hint)
}

func joinRefs(choices []modelRef) string {
	refs := make([]string, len(choices))
	for i, ch := range choices {
		refs[i] = ch.ref()
	}
	return strings.Join(refs, " or ")
}
