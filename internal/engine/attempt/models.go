package attempt

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"chela/internal/core/llm"
	"chela/internal/core/work"
	"chela/internal/engine/compact"
	"chela/internal/model/failover"
)

// models are the routes of a run, in the order that they are tried.
type models struct {
	routes   []llm.Route
	unusable []error
}

func (m models) first() llm.Model { return m.routes[0].Model }

// chooseModels resolves the agent's model and its fallbacks. If the user chose a different model for this run or
// session, there are no fallbacks, because they asked for that model.
func (a *attempt) chooseModels(ctx context.Context) (models, error) {
	defer a.timed("model")
	chosen := cmp.Or(a.in.Options.Model, a.about.Settings.Model)
	first, err := a.Models.Resolve(ctx, *a.Agent, chosen)
	if err != nil && a.surveying {
		return a.standIn(cmp.Or(chosen, a.Agent.Model.Primary), err), nil
	} else if err != nil {
		return models{}, &work.Error{Cause: work.CauseConfig, Err: err}
	}
	m := models{routes: []llm.Route{first}}
	if chosen != "" && chosen != a.Agent.Model.Primary && first.Model.Ref() != a.Agent.Model.Primary {
		return m, nil
	}
	for _, ref := range a.Agent.Model.Fallbacks {
		m = a.with(ctx, m, ref)
	}
	return m, nil
}

func (a *attempt) with(ctx context.Context, m models, ref string) models {
	route, err := a.Models.Resolve(ctx, *a.Agent, ref)
	if err != nil {
		m.unusable = append(m.unusable, fmt.Errorf("%s: %w", ref, err))
		return m
	}
	return m.plus(route)
}

func (m models) plus(routes ...llm.Route) models {
	for _, route := range routes {
		if !slices.ContainsFunc(m.routes, func(r llm.Route) bool { return r.Model.Ref() == route.Model.Ref() }) {
			m.routes = append(m.routes, route)
		}
	}
	return m
}

func (a *attempt) newChain(m models, request llm.Request, meter meter, window failover.Window) *failover.Chain {
	return &failover.Chain{
		Provider: meter, Request: request, Routes: m.routes, Unusable: m.unusable,
		Health: a.Store, Window: window, Notify: a.notify,
	}
}

func (a *attempt) newKeeper(s setup, session *session, meter meter) *compact.Keeper {
	m, settings := s.models, a.Agent.Compaction
	farewell := a.memoryFlush(s, meter)
	meter.purpose = "compaction"
	summarise := func(ctx context.Context, req llm.Request) (llm.Message, error) {
		var summarisers models
		if settings.Model != "" {
			summarisers = a.with(ctx, summarisers, settings.Model)
		}
		chain := a.newChain(summarisers.plus(m.routes...), req, meter, nil)
		chain.Provider = compact.Strict{Provider: meter, Timeout: time.Duration(settings.TimeoutSeconds) * time.Second}
		chain.Health = onlyReading{a.Store}
		return chain.Complete(ctx, req.Messages, func(llm.Delta) {})
	}
	return &compact.Keeper{Log: session, RunID: a.Run.ID, Settings: settings, Summarise: summarise, Farewell: farewell, Emit: a.Emit}
}

// readOnlyHealth respects cooldowns but starts none, because a model that fails to summarise may still work for the
// conversation.
type onlyReading struct{ failover.Health }

func (onlyReading) SetCooldown(context.Context, string, work.Cooldown) error { return nil }
