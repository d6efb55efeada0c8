package catalog

import (
	"slices"
	"strings"

	"chela/internal/core/llm"
	"chela/internal/model/credential"
)

// SignInStore is where `chela login` keeps its sign-ins, which serve every agent.
func (c *Catalog) SignInStore() credential.Store { return c.store(mainAgent) }

// SignInAddresses returns where a built-in provider signs people in, and the address of its own API.
func (c *Catalog) SignInAddresses(id string) (signIn, api string) {
	s := c.services.byName(id)
	return s.SignInURL, strings.TrimRight(s.BaseURL, "/")
}

// forEndpoint returns the keys that a request to e may use, and the plan if one pays for it. A plan is used alone,
// even when it is spent or its sign-in has ended, so that no API key is charged unasked. Its token goes only to the
// address that it was issued for.
func forEndpoint(keys []key, e endpoint) (_ []key, plan *credential.SignIn) {
	for _, k := range keys {
		if k.plan != nil && k.plan.Resource == e.baseURL {
			return []key{k}, k.plan
		}
	}
	return slices.DeleteFunc(slices.Clone(keys), func(k key) bool { return k.plan != nil }), nil
}

// lostPlanKey stands for a sign-in whose file cannot be read, so that an API key does not take its place.
func lostPlanKey(s *service) key {
	status := credential.Status{State: credential.Unusable, Detail: "its file cannot be read"}
	return key{KeyStatus: KeyStatus{Source: "the ChatGPT sign-in", Status: status}, plan: &credential.SignIn{Resource: strings.TrimRight(s.BaseURL, "/")}}
}

// planOf returns the plan that pays for a provider's models, or nil.
func (c *Catalog) planOf(ring keyring, p *provider) *credential.SignIn {
	if p == nil || p.service == nil || p.service.id != openAI {
		return nil
	}
	e, _ := c.endpoint(p, "") // a bad address has no plan
	_, plan := forEndpoint(ring.keys(p), e)
	return plan
}

// offeredModels is knownModels, except that a plan has a list of its own.
func (c *Catalog) offeredModels(ring keyring, p *provider) []string {
	if plan := c.planOf(ring, p); plan != nil && len(plan.Models) > 0 {
		return slices.Clone(plan.Models)
	}
	return c.knownModels(p)
}

// onPlan returns a model as a ChatGPT plan serves it.
func onPlan(m llm.Model) llm.Model {
	m.Plan, m.Price, m.Cheaper = true, llm.Price{}, ""
	m.Compat.SupportsStore, m.Compat.SupportsLongCacheRetention = new(true), new(false)
	return m
}

// isPlanName reports whether a provider's name is one under which OpenClaw reaches a ChatGPT plan.
func isPlanName(name string) bool {
	return containsFold([]string{"openai-codex", "codex", "codex-cli"}, name)
}
