// Package setup takes a newcomer's choices (a provider, its key, a model, a chat channel), tries
// them and saves them. It has no user interface: the terminal and the web app each bring their own.
package setup

import (
	"context"
	"slices"
	"strings"

	"chela/internal/base/secret"
	"chela/internal/config"
	"chela/internal/model/catalog"
	"chela/internal/model/protocols"
)

const (
	// Another is the id to choose for a server that is neither built in nor configured yet. No provider can have it.
	Another = "another server"
	// Custom is the id that such a server is saved under, with a number if that is taken.
	Custom = "custom"
)

// Provider is a model provider that set-up can offer. It holds no secret.
type Provider struct {
	ID      string `json:"id"`
	Name    string `json:"name"`
	BaseURL string `json:"baseUrl,omitempty"` // empty for Another, which needs one
	// NeedsKey is false for a server of the user's own, which may or may not want one.
	NeedsKey bool   `json:"needsKey"`
	KeyPage  string `json:"keyPage,omitempty"` // where people get a key
	// KeySource names the variable, profile or config key that has a key already.
	KeySource string `json:"keySource,omitempty"`
	Running   bool   `json:"running,omitempty"` // its server was found, and has a model
	More      bool   `json:"more,omitempty"`    // less used, so a short list leaves it out
	// CanSignIn is set if `chela login` can take the place of a key, and SignedIn if it has.
	CanSignIn   bool   `json:"canSignIn,omitempty"`
	SignedIn    bool   `json:"signedIn,omitempty"`
	Region      string `json:"region,omitempty"`      // set for Amazon Bedrock
	Deployments bool   `json:"deployments,omitempty"` // its models have names that the user gave them
}

// Found reports whether the provider looks usable with nothing more typed.
func (p Provider) Found() bool { return p.KeySource != "" && !p.More || p.Running }

// Providers lists what can be chosen: the one in use, those that were found, the rest, and Another.
func Providers(ctx context.Context, cfg *config.Config) []Provider {
	var found, others []Provider
	agent := cfg.DefaultAgent()
	for _, p := range catalog.New(withBuiltIns(cfg), &secret.Set{}).Providers(ctx, agent) {
		switch about := describe(p); {
		case strings.HasPrefix(agent.Model.Primary, p.ID+"/"):
			found = slices.Insert(found, 0, about)
		case about.Found():
			found = append(found, about)
		default:
			others = append(others, about)
		}
	}
	return append(slices.Concat(found, others), Provider{ID: Another, Name: "Another server"})
}

// FindProvider describes the provider with an id or alias, without using the network.
func FindProvider(cfg *config.Config, name string) (Provider, bool) {
	p, ok := catalog.New(withBuiltIns(cfg), &secret.Set{}).Provider(cfg.DefaultAgent(), name)
	return describe(p), ok
}

func describe(p catalog.Provider) Provider {
	return Provider{
		ID: p.ID, Name: p.Name, BaseURL: p.Address, NeedsKey: p.Hosted, KeyPage: p.KeyPage,
		KeySource: p.KeySource, Running: p.Running, More: !p.Prominent,
		CanSignIn: p.CanSignIn, SignedIn: p.SignedIn, Region: p.Region, Deployments: p.Deployments,
	}
}

// APIs lists what Choice.API may be, the usual one first.
func APIs() []string { return protocols.Names() }

// Model is one of a provider's models.
type Model struct {
	ID string `json:"id"`
	// Input and Output are the dollars that a million tokens cost, if that is known.
	Input  float64 `json:"input,omitempty"`
	Output float64 `json:"output,omitempty"`
}

// Models lists the models of the chosen provider, the one in use or its default first. It costs nothing, and need not
// be complete: any other name can be checked too. The error is a *Failure, or the context's.
func Models(ctx context.Context, cfg *config.Config, choice Choice) ([]Model, error) {
	t, err := newTrial(cfg, choice)
	if err != nil {
		return nil, err
	}
	ids, err := t.models(ctx)
	if err != nil {
		return nil, err
	}
	if id := t.inUse(); id != "" {
		ids = slices.Insert(slices.DeleteFunc(ids, func(other string) bool { return other == id }), 0, id)
	}
	models := make([]Model, len(ids))
	for i, id := range ids {
		models[i].ID = id
		if !t.provider.Local { // a local server would be asked about each
			price := t.catalog.Inspect(ctx, t.agent, t.provider.ID+"/"+id).Model.Price
			models[i].Input, models[i].Output = price.Input, price.Output
		}
	}
	return models, nil
}

// KnowsInput reports whether the config, the catalogue or the server says if the chosen model sees
// pictures. If none does, only the user can.
func KnowsInput(ctx context.Context, cfg *config.Config, choice Choice) bool {
	t, err := newTrial(cfg, choice)
	if err != nil {
		return false
	}
	ref, err := t.ref(ctx)
	return err == nil && t.catalog.Inspect(ctx, t.agent, ref).InputKnown
}

// Current returns the default agent's model, or why it has none that could be used. No key is tried.
func Current(ctx context.Context, cfg *config.Config) (ref string, err error) {
	route, err := catalog.New(cfg, &secret.Set{}).Resolve(ctx, cfg.DefaultAgent(), "")
	if err != nil {
		return "", err
	}
	return route.Model.Ref(), nil
}

// withBuiltIns returns a copy of cfg in which the built-in providers count, whatever models.mode says.
func withBuiltIns(cfg *config.Config) *config.Config {
	merged := *cfg
	merged.Models.Mode = "merge"
	return &merged
}
