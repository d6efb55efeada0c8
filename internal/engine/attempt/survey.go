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

// turn is what the stages after prepare hand to each other.
type turn struct {
	setup
	session *session
	meter   meter
	result  Result
}

// stage is a step that only a real run takes.
type stage struct {
	name string
	run  func(context.Context, *attempt, *turn) error
}

func runStages() []stage {
	return []stage{
		{"session", func(ctx context.Context, a *attempt, t *turn) (err error) {
			t.session, err = a.openSession(ctx)
			return err
		}},
		{"events", func(_ context.Context, a *attempt, t *turn) error {
			t.meter = a.meterEvents(t.setup, t.session)
			return nil
		}},
		{"loop", func(ctx context.Context, a *attempt, t *turn) (err error) {
			t.result, err = a.loop(ctx, t.setup, t.session, t.meter)
			return err
		}},
	}
}

// Survey is a Preview for listings: it needs no usable model, and makes no workspace. Beside the
// stages that it ran, it names those that a run would go on with.
func (b *Builtin) Survey(ctx context.Context, snapshot Snapshot, agent config.Agent, session store.Session, in work.Input) (p Preview, rest []string, err error) {
	job := Job{Snapshot: snapshot, Agent: &agent, Emit: func(e event.Event) { p.Notices = append(p.Notices, e.Text) }}
	a := &attempt{Builtin: b, Job: job, in: in, about: session, lap: time.Now(), surveying: true}
	s, err := a.prepare(ctx)
	p.Request, p.Prompt, p.Pool, p.Stages = s.request, s.prompt, s.pool, a.stages
	for _, stage := range runStages() {
		rest = append(rest, stage.name)
	}
	return p, rest, err
}

// standIn has only the name of a model that cannot be used, which is all that policy needs.
func (a *attempt) standIn(ref string, why error) models {
	reason := why.Error()
	if catalog.KindOf(why) == catalog.NotSetUp { // its long advice would bury the listing
		reason = "no model is set up yet. `chela models` says what to do."
	}
	a.notify("No turn could run yet: " + reason)
	provider, id, _ := strings.Cut(ref, "/")
	return models{routes: []llm.Route{{Model: llm.Model{Provider: provider, ID: id}}}}
}
