package catalog

import (
	"context"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"chela/internal/base/texts"
	"chela/internal/config"
)

const maxListedModels = 500

// modelList is the result of asking a server which models it has.
type modelList struct {
	provider   *provider
	models     []string // the best default first
	present    bool     // a model server responded, or the user configured one at this address
	selfHosted bool     // the server is llama.cpp, Ollama or vLLM
	problem    Error    // why there are no models
}

func (l modelList) err() error { return &l.problem }

func (c *Catalog) serverModels(ctx context.Context, ring keyring, p *provider) modelList {
	e, err := c.endpoint(p, "")
	if err != nil {
		return modelList{provider: p, present: true, problem: Error{Message: err.Error()}}
	}
	if e.azure != nil || e.api == apiBedrock { // What Azure lists is its models, and not the user's deployments.
		return modelList{provider: p, present: true, problem: Error{NoModels, fmt.Sprintf("%s has no default model; name your deployment or model, as %[1]s/NAME", p.id)}}
	}
	return c.modelLists.get(ctx, p.id, func(last modelList) (modelList, bool) {
		l := c.server(e, p.Headers, ring.keys(p)).listModels(ctx, p)
		// A conversation must not change model because the server loaded another for someone else.
		if len(last.models) > 0 {
			if i := slices.Index(l.models, last.models[0]); i > 0 {
				l.models = slices.Insert(slices.Delete(l.models, i, i+1), 0, last.models[0])
			}
		}
		return l, len(l.models) > 0
	})
}

// serversToQuery lists the providers whose servers must be asked for their models. The default local ports are not
// probed once the config names any provider.
func (c *Catalog) serversToQuery() []*provider {
	return slices.DeleteFunc(slices.Clone(c.providers), func(p *provider) bool {
		if p.configured {
			return len(c.knownModels(p)) > 0 && !c.hasUnlisted(p)
		}
		return !p.service.autoDetected() || (len(c.cfg.Models.Providers) > 0 && strings.TrimSpace(c.cfg.Env[p.service.BaseURLVar]) == "")
	})
}

// hasUnlisted reports whether a local server may have more models than the config lists. A model is not taken as
// the user's choice if it only has a price in the user's catalogue, or only the input types that set-up saved.
func (c *Catalog) hasUnlisted(p *provider) bool {
	e, _ := c.endpoint(p, "")
	chosen := slices.ContainsFunc(p.Models, func(m config.Model) bool {
		return m.Input == nil || !reflect.DeepEqual(m, config.Model{ID: m.ID, Input: m.Input})
	})
	return e.local && !chosen && !c.replacesBuiltIn() && !p.isHostedService()
}

func (c *Catalog) allServerModels(ctx context.Context, ring keyring, providers []*provider) []modelList {
	lists := make([]modelList, len(providers))
	var wg sync.WaitGroup
	for i, p := range providers {
		wg.Go(func() { lists[i] = c.serverModels(ctx, ring, p) })
	}
	wg.Wait()
	return lists
}

// listModels asks which models the server has.
func (s server) listModels(ctx context.Context, p *provider) modelList {
	l := modelList{provider: p}
	var a response
	switch {
	case s.kind == ollama:
		a = s.call(ctx, s.root()+"/api/tags", nil)
		if l.selfHosted = a.ok() && a.Get("models").Exists(); l.selfHosted {
			l.models = ollamaModels(a, s.call(ctx, s.root()+"/api/ps", nil))
		}
	case s.api == apiGoogle:
		a = s.call(ctx, s.modelsURL(), nil)
		for _, name := range chatModels(a.Get(`models.#(supportedGenerationMethods.#(=="generateContent"))#`).Array(), "name") {
			l.models = append(l.models, strings.TrimPrefix(name, "models/"))
		}
	default:
		a = s.call(ctx, s.modelsURL(), nil)
		l.selfHosted = slices.Contains([]string{"llamacpp", "library", "vllm"}, a.Get("data.0.owned_by").Str)
		// Port 8080 may belong to an unrelated web app, which must not be sent a conversation.
		if a.ok() && (l.selfHosted || p.configured || s.kind == "") {
			l.models = chatModels(a.Get("data").Array(), "id")
		}
	}

	loading := a.status == http.StatusServiceUnavailable && a.Get("error.type").Str == "unavailable_error"
	locked := a.status == http.StatusUnauthorized && a.Get("error.type").Str == "authentication_error"
	l.present = p.configured || l.selfHosted || loading || locked
	who := fmt.Sprintf("%s at %s", p.id, Address(s.root()))
	switch {
	case len(l.models) > 0:
	case a.status == 0:
		l.problem = Error{ServerDown, who + " does not answer; start it, or correct models.providers." + p.id + ".baseUrl"}
	case loading:
		l.problem.Message = who + " is still loading its model; try again in a moment"
	case a.status == http.StatusUnauthorized || a.status == http.StatusForbidden:
		l.problem = Error{KeyRefused, who + " wants a valid key; set models.providers." + p.id + ".apiKey"}
	case s.kind == ollama && l.selfHosted:
		l.problem.Message = who + " has no chat model; get one with `ollama pull NAME`"
	default:
		l.problem = Error{NoModels, fmt.Sprintf("%s lists no models (HTTP %d); name one, as %s/MODEL, with --model or agents.defaults.model", who, a.status, p.id)}
	}
	return l
}

// ollamaModels ranks the installed models: those that run here before those that Ollama forwards
// to its cloud, then those that can call tools, then those in memory, then the newest.
func ollamaModels(tags, running response) []string {
	loaded := chatModels(running.Get("models").Array(), "name")
	rank := func(m gjson.Result) (rank int) {
		if m.Get("remote_host").Str != "" {
			rank += 4
		}
		if m.Get("capabilities").IsArray() && !hasCapability(m, "tools") {
			rank += 2
		}
		if !slices.Contains(loaded, m.Get("name").Str) {
			rank++
		}
		return rank
	}
	models := tags.Get("models").Array()
	models = models[:min(len(models), maxListedModels)]
	slices.SortStableFunc(models, func(a, b gjson.Result) int { return rank(a) - rank(b) })
	return chatModels(models, "name")
}

// chatModels returns the names of the models that can hold a conversation.
func chatModels(models []gjson.Result, nameField string) []string {
	var names []string
	for _, m := range models[:min(len(models), maxListedModels)] {
		name := m.Get(nameField).Str
		embeds := strings.Contains(strings.ToLower(name), "embed") || strings.HasSuffix(m.Get("details.family").Str, "bert") || hasCapability(m, "embedding")
		if name != "" && !embeds && texts.Printable(name) == name {
			names = append(names, name)
		}
	}
	return names
}

func hasCapability(model gjson.Result, capability string) bool {
	return slices.ContainsFunc(model.Get("capabilities").Array(), func(c gjson.Result) bool { return c.Str == capability })
}
