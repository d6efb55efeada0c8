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

const maxServed = 500

// offer is a server's answer to the question of which models it has.
type offer struct {
	provider   *provider
	models     []string // the best default first
	present    bool     // a model server is there, or the user has said that one should be
	selfHosted bool     // the answer is that of llama.cpp, Ollama or vLLM
	problem    Error    // why there are no models
}

func (o offer) fault() error { return &o.problem }

func (c *Catalog) ask(ctx context.Context, ring keyring, p *provider) offer {
	e, err := c.endpoint(p, "")
	if err != nil {
		return offer{provider: p, present: true, problem: Error{Message: err.Error()}}
	}
	return c.offers.get(ctx, p.id, func(last offer) (offer, bool) {
		o := c.server(e, p.Headers, ring.keys(p)).offer(ctx, p)
		// A conversation must not change model because the server loaded another for someone else.
		if len(last.models) > 0 {
			if i := slices.Index(o.models, last.models[0]); i > 0 {
				o.models = slices.Insert(slices.Delete(o.models, i, i+1), 0, last.models[0])
			}
		}
		return o, len(o.models) > 0
	})
}

// servers lists the providers whose models are learned by asking. The usual local ports are left
// alone once the config names providers of its own.
func (c *Catalog) servers() []*provider {
	return slices.DeleteFunc(slices.Clone(c.providers), func(p *provider) bool {
		if p.configured {
			return len(c.listed(p)) > 0 && !c.hasUnlisted(p)
		}
		return !p.service.sought() || (len(c.cfg.Models.Providers) > 0 && strings.TrimSpace(c.cfg.Env[p.service.BaseURLVar]) == "")
	})
}

// hasUnlisted reports whether a nearby server may have more models than are listed for it. A price
// in the user's catalogue, or set-up's answer about pictures, describes one without hiding the rest.
func (c *Catalog) hasUnlisted(p *provider) bool {
	e, _ := c.endpoint(p, "")
	chosen := slices.ContainsFunc(p.Models, func(m config.Model) bool {
		return m.Input == nil || !reflect.DeepEqual(m, config.Model{ID: m.ID, Input: m.Input})
	})
	return e.local && !chosen && !c.replaced() && (p.service == nil || p.service.added || p.service.local())
}

func (c *Catalog) askAll(ctx context.Context, ring keyring, providers []*provider) []offer {
	offers := make([]offer, len(providers))
	var wg sync.WaitGroup
	for i, p := range providers {
		wg.Go(func() { offers[i] = c.ask(ctx, ring, p) })
	}
	wg.Wait()
	return offers
}

// offer asks which models the server has.
func (s server) offer(ctx context.Context, p *provider) offer {
	o := offer{provider: p}
	var a answer
	switch {
	case s.kind == ollama:
		a = s.call(ctx, s.root()+"/api/tags", nil)
		if o.selfHosted = a.ok() && a.Get("models").Exists(); o.selfHosted {
			o.models = ollamaModels(a, s.call(ctx, s.root()+"/api/ps", nil))
		}
	case s.api == apiGoogle:
		a = s.call(ctx, s.modelsURL(), nil)
		for _, name := range chatModels(a.Get(`models.#(supportedGenerationMethods.#(=="generateContent"))#`).Array(), "name") {
			o.models = append(o.models, strings.TrimPrefix(name, "models/"))
		}
	default:
		a = s.call(ctx, s.modelsURL(), nil)
		o.selfHosted = slices.Contains([]string{"llamacpp", "library", "vllm"}, a.Get("data.0.owned_by").Str)
		// Port 8080 is as likely to be someone's web app, which must not be sent a conversation.
		if a.ok() && (o.selfHosted || p.configured || s.kind == "") {
			o.models = chatModels(a.Get("data").Array(), "id")
		}
	}

	loading := a.status == http.StatusServiceUnavailable && a.Get("error.type").Str == "unavailable_error"
	locked := a.status == http.StatusUnauthorized && a.Get("error.type").Str == "authentication_error"
	o.present = p.configured || o.selfHosted || loading || locked
	who := fmt.Sprintf("%s at %s", p.id, Address(s.root()))
	switch {
	case len(o.models) > 0:
	case a.status == 0:
		o.problem = Error{ServerDown, who + " does not answer; start it, or correct models.providers." + p.id + ".baseUrl"}
	case loading:
		o.problem.Message = who + " is still loading its model; try again in a moment"
	case a.status == http.StatusUnauthorized || a.status == http.StatusForbidden:
		o.problem = Error{KeyRefused, who + " wants a valid key; set models.providers." + p.id + ".apiKey"}
	case s.kind == ollama && o.selfHosted:
		o.problem.Message = who + " has no chat model; get one with `ollama pull NAME`"
	default:
		o.problem = Error{NoModels, fmt.Sprintf("%s lists no models (HTTP %d); name one, as %s/MODEL, with --model or agents.defaults.model", who, a.status, p.id)}
	}
	return o
}

// ollamaModels ranks the installed models: those that run here before those that Ollama forwards
// to its cloud, then those that can call tools, then those in memory, then the newest.
func ollamaModels(tags, running answer) []string {
	loaded := chatModels(running.Get("models").Array(), "name")
	rank := func(m gjson.Result) (rank int) {
		if m.Get("remote_host").Str != "" {
			rank += 4
		}
		if m.Get("capabilities").IsArray() && !can(m, "tools") {
			rank += 2
		}
		if !slices.Contains(loaded, m.Get("name").Str) {
			rank++
		}
		return rank
	}
	models := tags.Get("models").Array()
	models = models[:min(len(models), maxServed)]
	slices.SortStableFunc(models, func(a, b gjson.Result) int { return rank(a) - rank(b) })
	return chatModels(models, "name")
}

// chatModels returns the names of the models that can hold a conversation.
func chatModels(models []gjson.Result, nameField string) []string {
	var names []string
	for _, m := range models[:min(len(models), maxServed)] {
		name := m.Get(nameField).Str
		embeds := strings.Contains(strings.ToLower(name), "embed") || strings.HasSuffix(m.Get("details.family").Str, "bert") || can(m, "embedding")
		if name != "" && !embeds && texts.Printable(name) == name {
			names = append(names, name)
		}
	}
	return names
}

func can(model gjson.Result, capability string) bool {
	return slices.ContainsFunc(model.Get("capabilities").Array(), func(c gjson.Result) bool { return c.Str == capability })
}
