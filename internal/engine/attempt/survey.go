package attempt

import (
	"context"
	"strings"
	"time"

	"chela/internal/config"
	"chela/internal/core/event"
	"chela/internal/core/llm"
	"chela/internal/core/work"
	"chela/internal/model/catalog"
	"chela/internal/store"
)

// Survey is a Preview for listings: it needs no usable model, and makes no workspace. Beside the
// stages that it ran, it names those that a run would go on with.
func (b *Builtin) Survey(ctx context.Context, snapshot Snapshot, agent config.Agent, session store.Session, in work.Input) (p Preview, rest []string, err error) {
	job := Job{Snapshot: snapshot, Agent: &agent, Emit: func(e event.Event) { p.Notices = append(p.Notices, e.Text) }}
	a := &attempt{Builtin: b, Job: job, in: in, sessionInfo: session, stageStart: time.Now(), surveying: true}
	s, err := a.prepare(ctx)
	p.Request, p.Prompt, p.Pool, p.Stages = s.request, s.prompt, s.pool, a.stages
	for _, stage := range runStages() {
		rest = append(rest, stage.name)
	}
	return p, rest, err
}

// placeholderModel returns a route with only the name of a model that cannot be used. The tool policy needs no more
// than the name.
func (a *attempt) placeholderModel(ref string, why error) models {
	reason := why.Error()
	if catalog.KindOf(why) == catalog.NotSetUp { // its long advice would bury the listing
		reason = "no model is set up yet. `chela models` says what to do."
	}
	a.notify("No turn could run yet: " + reason)
	provider, id, _ := strings.Cut(ref, "/")
	return models{routes: []llm.Route{{Model: llm.Model{Provider: provider, ID: id}}}}
}
