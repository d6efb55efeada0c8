package attempt

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"chela/internal/core/llm"
	"chela/internal/core/transcript"
	"chela/internal/core/work"
	"chela/internal/engine/compact"
	"chela/internal/model/failover"
	"chela/internal/tools/memory"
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
	defer a.endStage("model")
	chosen := cmp.Or(a.in.Options.Model, a.sessionInfo.Settings.Model)
	first, err := a.Models.Resolve(ctx, *a.Agent, chosen)
	if err != nil && a.surveying {
		return a.placeholderModel(cmp.Or(chosen, a.Agent.Model.Primary), err), nil
	} else if err != nil {
		return models{}, &work.Error{Cause: work.CauseConfig, Err: err}
	}
	m := models{routes: []llm.Route{first}}
	if chosen != "" && chosen != a.Agent.Model.Primary && first.Model.Ref() != a.Agent.Model.Primary {
		return m, nil
	}
	for _, ref := range a.Agent.Model.Fallbacks {
		m = a.addModel(ctx, m, ref)
	}
	return m, nil
}

func (a *attempt) addModel(ctx context.Context, m models, ref string) models {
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

func (a *attempt) newCompactor(t *turn) *compact.Compactor {
	writers := compact.Writers{Summarise: a.summariser(t, "", a.notify), BeforeSummary: a.memoryFlush(t.setup, t.meter)}
	canSearch := slices.Contains(t.pool.Names(), transcript.SearchTool) && memory.SearchesConversations(a.Agent.MemorySearch)
	return &compact.Compactor{Log: a.session, RunID: a.Run.ID, Settings: a.Agent.Compaction, Writers: writers, Emit: a.Emit, CanSearch: canSearch}
}

// summariser tries the model that is set for summaries, or else preferred if that is not empty, and then the run's own.
func (a *attempt) summariser(t *turn, preferred string, notify func(string)) compact.Summariser {
	settings, meter := a.Agent.Compaction, t.meter
	meter.purpose = "compaction"
	return func(ctx context.Context, req llm.Request) (llm.Message, error) {
		chain := a.newChain(a.preferring(ctx, cmp.Or(settings.Model, preferred), t.models), req, meter, nil)
		chain.Provider = compact.Strict{Provider: meter, Timeout: time.Duration(settings.TimeoutSeconds) * time.Second}
		chain.Health, chain.Notify = readOnlyHealth{a.Store}, notify
		return chain.Complete(ctx, req.Messages, func(llm.Delta) {})
	}
}

// preferring puts the model ref, unless that is empty, ahead of m.
func (a *attempt) preferring(ctx context.Context, ref string, m models) (all models) {
	if ref != "" {
		all = a.addModel(ctx, all, ref)
	}
	return all.plus(m.routes...)
}

// readOnlyHealth respects cooldowns but starts none, because a model that fails to summarise may still work for the
// conversation.
type readOnlyHealth struct{ failover.Health }

func (readOnlyHealth) SetCooldown(context.Context, string, work.Cooldown) error { return nil }
