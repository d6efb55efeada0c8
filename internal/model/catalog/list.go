package catalog

import (
	"context"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"chela/internal/config"
	"chela/internal/core/llm"
)

// Entry is a model and its status.
type Entry struct {
	Ref     string    // provider/model, or the name as given if it matches no model
	Model   llm.Model // its headers may hold secrets; only the names are set if it has no address
	Alias   string
	Default bool        // what the agent uses unless told otherwise; set by List
	Usable  bool        // as far as can be told without sending it a request
	Problem string      // why it is not usable
	Keys    []KeyStatus // in the order in which they are tried
	// InputKnown is false where Model.Images is only a guess.
	InputKnown  bool
	ProblemKind ErrorKind
}

// OnlySubscription reports whether the model is served by Anthropic itself and its only usable keys are
// subscription tokens.
func (e Entry) OnlySubscription() bool {
	i := slices.IndexFunc(e.Keys, KeyStatus.Usable)
	return i >= 0 && e.Keys[i].Subscription && hostOf(e.Model.BaseURL) == hostOf(builtIn().byName("anthropic").BaseURL)
}

// Inspect is like Resolve, but for display: it reports any failure, and each key's status, in the entry.
func (c *Catalog) Inspect(ctx context.Context, agent config.Agent, ref string) Entry {
	entry, _, _ := c.inspect(ctx, c.keyringFor(agent), agent, ref)
	return entry
}

func (c *Catalog) inspect(ctx context.Context, ring keyring, agent config.Agent, ref string) (Entry, llm.Route, error) {
	ch, err := c.resolveName(ctx, ring, agent, ref)
	if err != nil {
		if ref == "" {
			ref = agent.Model.Primary
		}
		return Entry{Ref: ref, Problem: err.Error(), ProblemKind: KindOf(err)}, llm.Route{}, err
	}
	return c.buildRoute(ctx, ring, ch)
}

// buildRoute builds a model's entry and route. A server that is down is noted as a problem in the entry but is not
// an error, because it may be up by the time of the request, and failover handles it otherwise.
func (c *Catalog) buildRoute(ctx context.Context, ring keyring, ch modelRef) (Entry, llm.Route, error) {
	p := ch.provider
	e, err := c.endpoint(p, ch.id)
	keys, plan := forEndpoint(ring.keys(p), e)
	entry := Entry{Ref: ch.ref(), Model: llm.Model{Provider: p.id, ID: ch.id, Name: ch.id}}
	for _, k := range slices.Concat(keys, ring.damaged) {
		entry.Keys = append(entry.Keys, k.KeyStatus)
	}
	fail := func(err error) (Entry, llm.Route, error) {
		entry.Problem, entry.ProblemKind = err.Error(), KindOf(err)
		return entry, llm.Route{}, err
	}
	if err != nil {
		return fail(err)
	}
	if plan != nil {
		e.api = apiResponses // A plan serves no other.
	}
	model, info, inputKnown := c.describe(ctx, ch, e, keys)
	if plan != nil {
		model = onPlan(model)
	}
	entry.Model, entry.InputKnown = model, inputKnown
	usable, err := c.usableKeys(p, e, model.Headers, keys, ring.damaged)
	if err != nil {
		return fail(err)
	}
	entry.Usable, entry.Problem = info.problem == "", info.problem
	return entry, llm.Route{Model: model, Keys: usable}, nil
}

// List returns the models of the providers that are set up, and those that the agent's settings name. With all,
// it adds the rest of the built-in catalogue. The agent's default comes first.
func (c *Catalog) List(ctx context.Context, agent config.Agent, all bool) []Entry {
	ring := c.keyringFor(agent)
	var choices []modelRef
	var failed []Entry
	seen, aliases := map[modelRef]bool{}, map[modelRef]string{}
	add := func(ch modelRef) {
		if !seen[ch] {
			seen[ch], choices = true, append(choices, ch)
		}
	}
	named := func(ref string) (modelRef, bool) {
		ch, err := c.resolveName(ctx, ring, agent, ref)
		if err == nil {
			add(ch)
		} else if ref != "" && !slices.ContainsFunc(failed, func(e Entry) bool { return e.Ref == ref }) {
			failed = append(failed, Entry{Ref: ref, Problem: err.Error()})
		}
		return ch, err == nil
	}

	_, hasDefault := named(agent.Model.Primary)
	for _, ref := range slices.Concat(agent.Model.Fallbacks, slices.Sorted(maps.Keys(agent.Models))) {
		if ch, ok := named(ref); ok && agent.Models[ref].Alias != "" {
			aliases[ch] = agent.Models[ref].Alias
		}
	}
	for _, p := range c.providers {
		if all || ring.isSetUp(p) || p.service.userDefined {
			for _, id := range c.offeredModels(ring, p) {
				add(modelRef{p, id})
			}
		}
	}
	for _, l := range c.allServerModels(ctx, ring, c.serversToQuery()) {
		for _, id := range l.models {
			add(modelRef{l.provider, id})
		}
		if l.present && len(l.models) == 0 && !slices.ContainsFunc(choices, func(ch modelRef) bool { return ch.provider == l.provider }) {
			failed = append(failed, Entry{Ref: l.provider.id, Problem: l.problem.Message})
		}
	}

	entries := make([]Entry, len(choices))
	var group errgroup.Group
	group.SetLimit(8)
	for i, ch := range choices {
		group.Go(func() error {
			entries[i], _, _ = c.buildRoute(ctx, ring, ch)
			entries[i].Alias, entries[i].Default = aliases[ch], hasDefault && i == 0
			return nil
		})
	}
	_ = group.Wait() // failures are in the entries
	return append(entries, failed...)
}
