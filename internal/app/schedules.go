package app

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"strings"

	"chela/internal/config"
	"chela/internal/core/llm"
	"chela/internal/core/work"
	"chela/internal/store"
	"chela/internal/tools/cron"
)

func (a *App) newBook() *cron.Jobs {
	return &cron.Jobs{
		Store: a.store, Config: a.Config, Secrets: a.Secrets, CompleteRoute: a.CompleteRoute, CheckModel: a.checkJobModel,
		IsOwnersChat: a.IsOwnersChat, Invalid: invalid, Changed: make(chan struct{}, 1),
	}
}

func (a *App) checkJobModel(ctx context.Context, agentID, model string) error {
	agent, err := a.Config().Agent(agentID)
	if err == nil {
		_, err = a.Snapshot().Models.Resolve(ctx, agent, model)
	}
	return err
}

// Cron returns the scheduled jobs. Any process may change them, and a gateway runs them.
func (a *App) Cron() *cron.Jobs { return a.jobs }

// Wake is an event for an agent's main session.
type Wake struct {
	ID, AgentID, Text string
	// Later has it wait for the next heartbeat, or for the owner's next message if that comes first.
	Later bool
	// Outside marks one that a webhook brought. Its turn has only hooks.tools.
	Outside bool
	// ToOwner sends the answer to the owner's chat if the heartbeat's chat is one that others read.
	ToOwner bool
}

// Wake commits an event, once for its id. What the agent has to say about it goes to the
// heartbeat's chat. If others read that, the turn is taken outside the main session.
func (a *App) Wake(ctx context.Context, w Wake) error {
	key, agent, err := a.sessionKey(w.AgentID, "")
	if err != nil {
		return err
	}
	in := work.Input{
		ID: w.ID, SessionKey: key, Message: llm.UserText(w.Text), From: work.Sender{Channel: "heartbeat", Owner: true},
		Lane: work.Background, Mode: work.Followup, Delivery: work.DeliverAlerts,
	}
	aside := store.PendingNote{Key: w.ID, SessionKey: key, Kind: store.NoteEvent, Line: a.Secrets.Mask(w.Text)}
	if w.Outside {
		in.From.Channel, in.Options.Tools.Allow, aside.Kind = "hook", append([]string{}, a.Config().Hooks.Tools...), store.NoteHook
	}
	if w.Later && agent.Heartbeat.Every.Value() > 0 {
		return a.store.AddNote(ctx, aside)
	}
	in.Route = a.HeartbeatRoute(ctx, agent.Heartbeat)
	if w.ToOwner && a.ReachesOthers(ctx, in.Route) {
		in.Route = a.HeartbeatRoute(ctx, config.Heartbeat{})
	}
	a.Confine(ctx, &in, a.ReachesOthers(ctx, in.Route), fmt.Sprintf("hook:run:%.16x", sha256.Sum256([]byte(cmp.Or(w.ID, rand.Text())))))
	_, err = a.Send(ctx, in)
	return err
}

// HeartbeatRoute returns the chat for a heartbeat's alerts, or the zero Route if there is none.
func (a *App) HeartbeatRoute(ctx context.Context, h config.Heartbeat) work.Route {
	route := work.Route{Channel: strings.TrimPrefix(strings.ToLower(h.Target), "owner"), Account: h.AccountID, To: h.To}
	if route, err := a.CompleteRoute(ctx, route); err == nil {
		return route
	}
	return work.Route{} // as for the target none, which is no channel
}
