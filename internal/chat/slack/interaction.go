package slack

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"chela/internal/chat/channel"
)

// mainCommand takes any chat command as its argument, since Slack reserves names such as /status.
const mainCommand = "/chela"

var errNotInvited = errors.New("the app is not in that conversation")

type command struct {
	Command, Text string
	Team          string `json:"team_id"`
	Channel       string `json:"channel_id"`
	User          string `json:"user_id"`
	Trigger       string `json:"trigger_id"`
}

func (a *adapter) acceptCommand(ctx context.Context, inbox channel.Inbox, c command) error {
	if c.Channel == "" || c.User == "" || c.Trigger == "" {
		return nil
	}
	lookups, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	// A command can be given anywhere, also where the app cannot answer. The cache is bypassed, since the app may just
	// have been invited.
	r, err := a.fetchRoom(lookups, c.Channel)
	if codeOf(err) == "channel_not_found" || err == nil && !r.Direct && r.Member != nil && !*r.Member {
		return errNotInvited
	} else if err == nil {
		a.rooms.Put(c.Channel, r)
	}
	return inbox.Accept(ctx, channel.Message{
		Key: "command:" + c.Trigger, Chat: a.chatOf(lookups, c.Team, c.Channel, ""), From: a.personOf(lookups, c.User),
		Text: commandText(c.Command, a.plainText(lookups, c.Text), inbox.Commands()), Addressed: true,
	})
}

// commandText returns the chat command that a slash command stands for. A name that is not one of chela's commands is
// treated as mainCommand, so that users can rename that one.
func commandText(name, args string, known []channel.Command) string {
	if name != mainCommand && slices.ContainsFunc(known, func(c channel.Command) bool { return "/"+c.Name == name }) {
		return strings.TrimSpace(name + " " + args)
	}
	return "/" + cmp.Or(strings.TrimPrefix(args, "/"), "help")
}

type press struct {
	Type                string
	Team, User, Channel struct{ ID string }
	Message             struct {
		Thread  string `json:"thread_ts"`
		TS      string
		Subtype string
	}
	Actions []struct {
		Type, Value string
		At          string `json:"action_ts"`
	}
}

func (a *adapter) acceptPress(ctx context.Context, inbox channel.Inbox, p press) error {
	if p.Type != "block_actions" || len(p.Actions) == 0 || p.Actions[0].Type != "button" || p.Actions[0].Value == "" || p.Channel.ID == "" || p.User.ID == "" {
		return nil
	}
	lookups, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	chat := a.chatOf(lookups, p.Team.ID, p.Channel.ID, "")
	if p.Message.Thread != p.Message.TS && p.Message.Subtype != "thread_broadcast" { // otherwise the message was sent to the chat itself
		chat.Thread = p.Message.Thread
	}
	return inbox.Accept(ctx, channel.Message{
		Key: "press:" + p.Channel.ID + ":" + p.User.ID + ":" + p.Actions[0].At, Chat: chat, From: a.personOf(lookups, p.User.ID),
		Text: p.Actions[0].Value, Addressed: true,
	})
}
