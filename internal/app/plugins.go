package app

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	"chela/internal/acp"
	"chela/internal/approval"
	"chela/internal/attempt"
	"chela/internal/config"
	"chela/internal/event"
	"chela/internal/llm"
	"chela/internal/plugin"
	"chela/internal/tool"
	"chela/internal/trust"
	"chela/internal/work"
)

func (a *App) loadPlugins(cfg *config.Config, trusted string) attempt.Plugins {
	return a.plugins.Load(cfg, trusted)
}

// pluginsOf returns the plugins that a run of in would have.
func (a *App) pluginsOf(cfg *config.Config, agent config.Agent, in work.Input) *plugin.Set {
	verdict := trust.Gate{State: cfg.Paths.State}.Check(cmp.Or(in.Options.Workspace, agent.Workspace))
	return a.plugins.Load(cfg, verdict.Plugins)
}

// withPluginCommands adds to commands those of the plugins. One whose name is taken has its
// plugin's name put in front, as a tool does.
func (a *App) withPluginCommands(commands []Command, in work.Input) []Command {
	_, agent, _ := a.sessionKey("", in.SessionKey) // the caller has checked it
	set := a.pluginsOf(a.Config(), agent, in)
	for _, p := range set.Loaded {
		for _, c := range p.Commands {
			name := c.Name
			for slices.ContainsFunc(commands, func(other Command) bool { return other.answersTo(name) }) {
				name = strings.ToLower(p.Name) + "__" + name
			}
			run := func(_ *App, ctx context.Context, in work.Input, args string) (answer, error) {
				reply, message, err := set.RunCommand(ctx, p, c.Name, args, plugin.Caller{
					Agent: agent.ID, SessionKey: in.SessionKey, Workspace: cmp.Or(in.Options.Workspace, agent.Workspace), Owner: in.From.Owner,
				})
				if message == "" {
					return answer{reply: cmp.Or(reply, "Done.")}, err
				}
				in.Message.Content = []llm.Block{llm.Text(message)}
				return answer{forward: &in}, err
			}
			commands = append(commands, Command{Name: name, Args: c.Args, Summary: c.Description, Source: FromPlugin, run: run})
		}
	}
	return commands
}

// SessionCommands is Commands for a client.
func (a *App) SessionCommands(_ context.Context, in work.Input) ([]Command, error) {
	if _, _, err := a.sessionKey("", in.SessionKey); err != nil {
		return nil, err
	}
	return a.Commands(in), nil
}

// externalHarnesses returns the harnesses, beside the built-in one, that may take a run of in.
func (a *App) externalHarnesses(cfg *config.Config, agent config.Agent, in work.Input) []attempt.Harness {
	host := acp.Host{Builtin: a.builtin, Version: Version, Ask: a.askOwner}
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
			_ = a.decide(pending{Question: approval.Question{Request: r}}, "", work.Sender{}, "") // only a stored one can fail
		}
		return false
	}
}
