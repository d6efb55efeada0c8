package attempt

import (
	"context"
	"slices"
	"time"

	"chela/internal/config"
	"chela/internal/core/llm"
	"chela/internal/core/tool"
	"chela/internal/core/transcript"
	"chela/internal/core/work"
	"chela/internal/engine/compact"
	"chela/internal/tools/results"
)

// shrink makes the history smaller if the provider's cache is lost at the start of this turn anyway. It may change the
// turn's setup.
func (a *attempt) shrink(ctx context.Context, t *turn, compactor *compact.Compactor) error {
	miss, ok := a.cacheMiss(ctx, t)
	if !ok {
		return nil
	}
	// The user did not ask for these requests, so a cheaper model makes them, and only explain shows how they went.
	cheaper, notes := t.models.first().Cheaper, t.setup
	notes.models, notes.request.Cache = a.preferring(ctx, cheaper, t.models), llm.CacheNone
	writers := compact.Writers{Summarise: a.summariser(t, cheaper, func(string) {}), BeforeSummary: a.memoryFlush(notes, t.meter)}
	shrunk, err := compactor.Shrink(ctx, writers, notes.request, miss)
	if err != nil {
		return err
	}
	t.meter.requests.shrunk = shrunk
	if shrunk != nil && shrunk.Messages > 0 {
		a.sessionInfo.Compactions++
	}
	// MEMORY.md is read again now that this costs nothing, and not at the next turn, when the cache is warm.
	if t.memory.inPrompt && miss.Expired {
		a.sessionInfo.Prefix.Memory = ""
		t.setup = a.promptFor(ctx, t.setup, t.models.first())
		t.meter.requests.use(t.setup)
	}
	return nil
}

// cacheMiss reports whether this turn's first request cannot be answered from the cache, and why. If a fallback answered
// last, it may well answer again, so that does not count as a change of model.
func (a *attempt) cacheMiss(ctx context.Context, t *turn) (miss compact.Miss, ok bool) {
	pruning, requests := a.Agent.ContextPruning, t.meter.requests
	if pruning.Mode == "off" || a.Run.Resumed || a.in.Direct() {
		return miss, false
	}
	model := t.models.first()
	for _, route := range t.models.routes {
		if route.Model.Ref() == requests.last.Model {
			model = route.Model
		}
	}
	miss.Pause = compact.Pause(a.session.Entries(), time.Now())
	miss.Expired = pruning.Mode == "cache-ttl" && miss.Pause > pruning.Life(model, requests.last.Cache)
	miss.CanOpen = slices.Contains(t.pool.Names(), transcript.OpenResultTool)
	return miss, miss.Expired || len(requests.differences(ctx, requests.prefix(model))) > 0
}

// resultTools returns the tool that opens a stub. It is offered even with pruning off, since the log may hold stubs already.
func (a *attempt) resultTools() []tool.Tool {
	return []tool.Tool{results.Tool(func() []transcript.Entry { return a.session.Entries() })}
}

// retentionChooser returns the function that says how long each of a turn's requests is to stay cached. A conversation
// chooses once for each model, at its first request, since a long turn would otherwise look like a pause.
func (a *attempt) retentionChooser() func(llm.Request) llm.CacheRetention {
	history, chosen := a.session.Entries(), map[string]llm.CacheRetention{}
	return func(req llm.Request) llm.CacheRetention {
		model := req.Model.Ref()
		if _, ok := chosen[model]; !ok || a.in.Routine != nil {
			chosen[model] = retention(a.Config, *a.Agent, req, history, a.in.Routine, stepsTaken(a.Run))
		}
		return chosen[model]
	}
}

// retention returns how long a model's provider is asked to keep a conversation cached. routine is nil unless the
// run is a heartbeat or a job, and steps counts the run's requests so far.
func retention(cfg *config.Config, agent config.Agent, req llm.Request, entries []transcript.Entry, routine *work.Routine, steps int) llm.CacheRetention {
	switch cfg.CacheRetention(agent, req.Model.Ref()) {
	case "none":
		return llm.CacheNone
	case "short":
		return llm.CacheShort
	case "long":
		return llm.CacheLong
	}
	if routine != nil {
		return routineRetention(*routine, req.Model, steps)
	}
	// A ttl that is set below the long cache's life would shrink the history while that cache still holds it.
	if agent.ContextPruning.Life(req.Model, llm.CacheLong) < req.Model.CacheLife(llm.CacheLong) {
		return llm.CacheShort
	}
	return compact.ChooseRetention(entries, req, time.Now())
}

// routineRetention pays only for a cache that is likely to be read: by the next run, which shares the prompt and the
// tools, or by this run's next step.
func routineRetention(r work.Routine, model llm.Model, steps int) llm.CacheRetention {
	const lateness = 30 * time.Second // a run may have to wait for its gate or for a slot
	within := func(retention llm.CacheRetention) bool {
		return r.Gap > 0 && r.Gap+lateness < model.CacheLife(retention)
	}
	switch long := model.SellsLongCache() && within(llm.CachePrompt); {
	case long && steps == 0:
		return llm.CachePrompt
	case long:
		return llm.CacheMixed
	case steps > 0, r.SeveralSteps, within(llm.CacheShort):
		return llm.CacheShort
	}
	return llm.CacheNone
}
