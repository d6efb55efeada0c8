package app

import (
	"cmp"
	"context"
	"encoding/json"

	"chela/internal/base/version"
	"chela/internal/config"
	"chela/internal/core/event"
	"chela/internal/core/tool"
	"chela/internal/core/work"
	"chela/internal/engine/acp"
	"chela/internal/engine/attempt"
	"chela/internal/tools/approval"
)

// externalHarnesses returns the harnesses, beside the built-in one, that may take a run of in.
func (a *App) externalHarnesses(cfg *config.Config, agent config.Agent, in work.Input) []attempt.Harness {
	host := acp.Host{Builtin: a.builtin, Version: version.Number, Ask: a.askOwner}
	return host.Harnesses(cfg, agent.AgentRuntime, func() []acp.Agent {
		return a.pluginsOf(cfg, agent, in).Agents(cmp.Or(in.Options.Model, agent.Model.Primary))
	})
}

// needsModel is false for an input that goes to an external agent, which brings its own.
func (a *App) needsModel(in work.Input) bool {
	_, agent, err := a.sessionKey("", in.SessionKey)
	return err != nil || len(a.externalHarnesses(a.Config(), agent, in)) == 0
}

// askOwner waits for an approval without parking the run, which an external agent would not survive.
func (a *App) askOwner(ctx context.Context, job attempt.Job, r approval.Request) bool {
	if in := job.Run.Input; !in.CanAsk || in.Lane == work.Background {
		return false
	}
	r.AgentID, r.SessionKey, r.RunID = job.Agent.ID, job.Run.Session.Key, job.Run.ID
	r, decided, err := a.RequestApproval(r, approval.Patience)
	if err != nil {
		return false
	}
	question, _ := json.Marshal(approval.Question{Request: r}) // strings and times always encode
	job.Emit(event.Event{Kind: event.Parked, Call: &tool.Call{ID: r.ID, Name: r.Kind, Arguments: json.RawMessage("{}")}, Text: string(question)})
	select {
	case decision := <-decided:
		return decision.Allows()
	case <-ctx.Done():
		a.desk.mu.Lock()
		defer a.desk.mu.Unlock()
		if _, open := a.desk.outside[r.ID]; open {
			_ = a.decide(ctx, pending{Question: approval.Question{Request: r}}, "", work.Sender{}, "") // only a stored one can fail
		}
		return false
	}
}
