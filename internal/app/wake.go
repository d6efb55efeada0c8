package app

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"

	"chela/internal/config"
	"chela/internal/core/llm"
	"chela/internal/core/work"
	"chela/internal/store"
	"chela/internal/tools/guard"
)

// Wake is an event for an agent's main session.
type Wake struct {
	ID, AgentID, Text string
	// Later makes the event wait for the next heartbeat, or for the owner's next message if that comes first.
	Later bool
	// Outside marks an event that came from a webhook. Its turn has only the tools in hooks.tools.
	Outside bool
	// ToOwner sends the answer to the owner's chat if the heartbeat's chat is one that others read.
	ToOwner bool
}

// Wake commits an event, at most once for each id. The agent's answer goes to the heartbeat's chat. If others can read
// that chat, the turn runs outside the main session.
func (s *Turns) Wake(ctx context.Context, w Wake) error {
	key, agent, err := s.sessionKey(w.AgentID, "")
	if err != nil {
		return err
	}
	in := work.Input{
		ID: w.ID, SessionKey: key, Message: llm.UserText(w.Text), From: work.Sender{Channel: "heartbeat", Owner: true},
		Lane: work.Background, Mode: work.Followup, Delivery: work.DeliverAlerts,
	}
	note := store.PendingNote{Key: w.ID, SessionKey: key, Kind: store.NoteEvent, Line: s.Secrets.Mask(w.Text)}
	if w.Outside {
		in.From.Channel, in.Options.Tools.Allow, note.Kind = "hook", append([]string{}, s.Config().Hooks.Tools...), store.NoteHook
		in.Message.Untrusted, note.Untrusted, in.Addresses = work.FromWebhook, work.FromWebhook, guard.Addresses(w.Text)
	}
	if w.Later && agent.Heartbeat.Every.Value() > 0 {
		return s.store.AddNote(ctx, note)
	}
	in.Route = s.chats.HeartbeatRoute(ctx, agent.Heartbeat)
	if w.ToOwner && s.chats.VisibleToOthers(ctx, in.Route) {
		in.Route = s.chats.HeartbeatRoute(ctx, config.Heartbeat{})
	}
	s.chats.IsolateIfPublic(ctx, &in, s.chats.VisibleToOthers(ctx, in.Route), fmt.Sprintf("hook:run:%.16x", sha256.Sum256([]byte(cmp.Or(w.ID, rand.Text())))))
	_, err = s.Send(ctx, in)
	return err
}
