package setup

import (
	"cmp"
	"context"
	"fmt"

	"chela/internal/base/secret"
	"chela/internal/config"
	"chela/internal/core/llm"
	"chela/internal/model/catalog"
	"chela/internal/model/search"
)

// SearchChoice is the owner's answer to the offer of a search service that needs no key.
type SearchChoice string

// The answers.
const (
	FreeSearch SearchChoice = "parallel-free"
	NoSearch   SearchChoice = "off"
)

// Search says how web_search works for an agent.
type Search struct {
	// Service describes where queries go. It is empty if there is no search.
	Service string `json:"service,omitempty"`
	Problem string `json:"problem,omitempty"`
	// Undecided is set if there is none, and the owner has neither chosen one nor switched it off.
	Undecided bool `json:"undecided"`
}

// ProbeSearch finds out how an agent searches with its usual model, without sending a query.
func ProbeSearch(ctx context.Context, cfg *config.Config, agent config.Agent) Search {
	models := catalog.New(cfg, &secret.Set{})
	current, _ := models.Resolve(ctx, agent, "") // a model that cannot be used has no search either
	return searchOf(ctx, models, agent, current)
}

// ProbeSearchWith is ProbeSearch for the default agent, as it would be once a model is saved.
func ProbeSearchWith(ctx context.Context, cfg *config.Config, choice *Choice) Search {
	if choice != nil {
		if t, err := newTrial(cfg, *choice); err == nil {
			current, _ := t.route(ctx) // as in ProbeSearch
			return searchOf(ctx, t.catalog, t.agent, current)
		}
	}
	return ProbeSearch(ctx, cfg, cfg.DefaultAgent())
}

func searchOf(ctx context.Context, models *catalog.Catalog, agent config.Agent, current llm.Route) Search {
	settings := agent.Tools.Web.Search
	route, byModel, err := search.Route(ctx, models, agent, current)
	switch service := settings.Service(); {
	case err != nil:
		return Search{Problem: err.Error()}
	case byModel:
		return Search{Service: fmt.Sprintf("the search of %s, through %s, billed to its key", search.Maker(route.Model), route.Model.Ref())}
	case service == "model":
		return Search{Undecided: true}
	case service == "" && settings.Enabled:
		return Search{Problem: settings.Provider + " has no key or address"}
	case settings.BaseURL != "" && service != "":
		return Search{Service: service + " at " + catalog.Address(settings.BaseURL)}
	default:
		return Search{Service: cmp.Or(map[string]string{string(FreeSearch): "Parallel's free tier"}[service], service)}
	}
}

func (d draft) addSearch(choice SearchChoice) error {
	const at = "tools.web.search."
	switch choice {
	case "":
	case FreeSearch:
		d.keys[at+"provider"] = string(FreeSearch)
		if settings := d.cfg.Tools.Web.Search; settings.BaseURL != "" && settings.Provider != string(FreeSearch) { // it is another service's
			d.keys[at+"baseUrl"] = ""
		}
		if !d.cfg.Tools.Web.Search.Enabled {
			d.keys[at+"enabled"] = true
		}
	case NoSearch:
		d.keys[at+"enabled"] = false
	default:
		return &Failure{Problem: fmt.Sprintf("%q is no choice of search", choice), Advice: "use parallel-free or off, or set tools.web.search.provider"}
	}
	return nil
}
