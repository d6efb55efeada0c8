// Package catalog decides which model a name stands for, at which address, and with which keys.
package catalog

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"chela/internal/config"
	"chela/internal/llm"
	"chela/internal/secret"
	"chela/internal/texts"
)

// Error is a model that cannot be used as things are set up. Its message says what to change.
type Error struct {
	Message string
}

func (e *Error) Error() string { return e.Message }

func errorf(format string, args ...any) *Error { return &Error{fmt.Sprintf(format, args...)} }

// Catalog is the providers of one config snapshot. It is safe for concurrent use.
type Catalog struct {
	cfg       *config.Config
	secrets   *secret.Set
	providers []*provider // the configured ones by id, then the built-in ones

	offers memo[offer]
	facts  memo[facts]
}

// New makes a catalogue without using the network. Every provider key that it can see, in use or
// not, is added to secrets.
func New(cfg *config.Config, secrets *secret.Set) *Catalog {
	c := &Catalog{cfg: cfg, secrets: secrets}
	taken := map[*service]bool{}
	for _, id := range slices.Sorted(maps.Keys(cfg.Models.Providers)) {
		p := &provider{id: id, Provider: cfg.Models.Providers[id], configured: true}
		// An alias with an address of its own is another provider, and must not get this one's keys.
		if s := serviceNamed(id); s != nil && (strings.EqualFold(id, s.id) || s.local || p.BaseURL == "") {
			p.service, taken[s] = s, true
		}
		c.providers = append(c.providers, p)
	}
	if all := services(); !c.replaced() {
		for i := range all {
			if !taken[&all[i]] {
				c.providers = append(c.providers, &provider{id: all[i].id, service: &all[i]})
			}
		}
	}
	c.learnSecrets()
	return c
}

func (c *Catalog) replaced() bool { return c.cfg.Models.Mode == "replace" }

// Resolve returns the model that ref names, with its keys. A ref is "provider/model", an alias, a
// model's id if only one provider has it, or a provider's id for its default model. The empty ref
// is the agent's primary model or, if it has none, that of the first provider that is set up.
// A failure is an *Error, or the context's error.
func (c *Catalog) Resolve(ctx context.Context, agent config.Agent, ref string) (llm.Route, error) {
	_, route, err := c.inspect(ctx, c.ring(agent), agent, ref)
	if ctx.Err() != nil {
		return llm.Route{}, ctx.Err()
	}
	return route, err
}

// choice is a model by name.
type choice struct {
	provider *provider
	id       string
}

func (ch choice) ref() string { return ch.provider.id + "/" + ch.id }

func (c *Catalog) choose(ctx context.Context, ring keyring, agent config.Agent, ref string) (choice, error) {
	ref = cmp.Or(strings.TrimSpace(ref), strings.TrimSpace(agent.Model.Primary))
	if ref == "" {
		return c.firstSetUp(ctx, ring)
	}
	const maxRef = 512
	if len(ref) > maxRef || strings.ContainsAny(ref, "\r\n\t") || texts.Printable(ref) != ref {
		return choice{}, errorf("%q is not a model's name; write provider/model", texts.Head(ref, 60))
	}
	ref, err := expandAlias(agent, ref)
	if err != nil {
		return choice{}, err
	}
	name, id, hasSlash := strings.Cut(ref, "/")
	p, id := c.provider(strings.TrimSpace(name)), strings.TrimSpace(id)
	switch {
	case p != nil && id != "":
		return choice{p, p.modelID(id)}, nil
	case p != nil && hasSlash:
		return c.defaultOf(ctx, ring, p)
	}

	switch found := c.withID(ctx, ring, ref, p == nil && !hasSlash); {
	case len(found) == 1:
		return found[0], nil
	case len(found) > 1:
		return choice{}, errorf("several providers have %q; write %s", ref, joinRefs(found))
	case p != nil:
		return c.defaultOf(ctx, ring, p)
	case hasSlash:
		return choice{}, c.unknownProvider(name)
	}
	return choice{}, c.unknownModel(agent, ref)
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
	s := serviceNamed(name)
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

// withID finds the providers that have a model. Those that are set up hide those that are not.
func (c *Catalog) withID(ctx context.Context, ring keyring, id string, askServers bool) []choice {
	var ready, others []choice
	for _, p := range c.providers {
		i := slices.IndexFunc(c.listed(p), func(have string) bool { return strings.EqualFold(have, id) })
		if i < 0 {
			continue
		}
		if ch := (choice{p, c.listed(p)[i]}); p.configured || len(ring.keys(p)) > 0 {
			ready = append(ready, ch)
		} else {
			others = append(others, ch)
		}
	}
	if len(ready) == 0 && askServers {
		for _, o := range c.askAll(ctx, ring, c.servers()) {
			if slices.Contains(o.models, id) || slices.Contains(o.models, id+":latest") {
				ready = append(ready, choice{o.provider, id})
			}
		}
	}
	if len(ready) == 0 {
		return others
	}
	return ready
}

// listed returns the ids of a provider's models in the config and the built-in table.
func (c *Catalog) listed(p *provider) []string {
	var ids []string
	for _, m := range p.Models {
		if id := strings.TrimSpace(m.ID); id != "" {
			ids = append(ids, id)
		}
	}
	if s := cmp.Or(p.service, serviceAt(p.BaseURL)); s != nil && !c.replaced() && (p.service != nil || len(ids) == 0) {
		for _, m := range s.models {
			if !slices.Contains(ids, m.id) {
				ids = append(ids, m.id)
			}
		}
	}
	return ids
}

func (c *Catalog) unknownProvider(name string) error {
	var ids []string
	for _, p := range c.providers {
		ids = append(ids, p.id)
	}
	if near := texts.Nearest(name, ids); near != "" {
		return errorf("unknown provider %q; did you mean %q? To add your own, set models.providers.%s.baseUrl", name, near, name)
	}
	return errorf("unknown provider %q; set models.providers.%s.baseUrl in %s, or pick a model from `chela models list --all`",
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
		names = append(names, c.listed(p)...)
	}
	hint := ""
	if near := texts.Nearest(ref, names); near != "" {
		hint = fmt.Sprintf(" (did you mean %q?)", near)
	}
	return errorf("unknown model %q%s; write provider/model, or see `chela models list`", ref, hint)
}

func joinRefs(choices []choice) string {
	refs := make([]string, len(choices))
	for i, ch := range choices {
		refs[i] = ch.ref()
	}
	return strings.Join(refs, " or ")
}
