package slack

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"chela/internal/channel"
)

const (
	// lookupTime is for all the names in a message. Slack wants its acknowledgement within 3 s, and a
	// message can do without them.
	lookupTime = 2 * time.Second

	// umbrella is the command that stands for all, since Slack keeps names such as /status for itself.
	umbrella = "/chela"
)

var errNotInvited = errors.New("the app is not in that conversation")

type callback struct {
	Team  string `json:"team_id"`
	Event message
}

type message struct {
	Type, Subtype, User, Username, Text, TS, Channel string

	ChannelType string   `json:"channel_type"`
	Bot         string   `json:"bot_id"`
	Thread      string   `json:"thread_ts"`
	ParentUser  string   `json:"parent_user_id"`
	ReplyUsers  []string `json:"reply_users"`
	Files       []file
	Attachments []struct {
		Text, Fallback string
		Shared         bool `json:"is_share"`
	}
}

// isWritten is false for edits, deletions and notices, such as that somebody has joined.
func (m message) isWritten() bool {
	return (m.Type == "message" || m.Type == "app_mention") && m.Channel != "" && m.TS != "" && m.User+m.Bot != "" &&
		slices.Contains([]string{"", "file_share", "thread_broadcast", "me_message", "bot_message"}, m.Subtype)
}

func (a *adapter) takeEvent(ctx context.Context, inbox channel.Inbox, p callback) error {
	m := p.Event
	if !m.isWritten() || m.User == a.self.User || m.Bot != "" && m.Bot == a.self.Bot {
		return nil
	}
	key := m.Channel + ":" + m.TS
	if first, ok := a.takenAs.Get(key); ok && first != m.Type { // a mention comes as two events
		return nil
	}
	out := a.written(ctx, p.Team, m)
	out.Key = key
	if err := inbox.Take(ctx, out); err != nil {
		return err
	}
	a.takenAs.Put(key, m.Type)
	return nil
}

func (a *adapter) written(ctx context.Context, team string, m message) channel.Message {
	ctx, cancel := context.WithTimeout(ctx, lookupTime)
	defer cancel()
	out := channel.Message{ID: m.TS, Chat: a.chatOf(ctx, team, m.Channel, m.ChannelType), Addressed: m.Type == "app_mention" || a.mentioned(m.Text)}
	if out.Chat.Thread = m.Thread; m.Thread != "" && m.Thread != m.TS {
		t := a.threadOf(ctx, m.Channel, m.Thread)
		wrote, _ := a.joined.Get(m.Channel + ":" + m.Thread)
		// Two bots that each took a thread as addressed to them would talk for ever.
		forOthers := m.Bot != "" || strings.HasPrefix(m.Text, "<@")
		out.Addressed = out.Addressed || !forOthers && (wrote || t.joined || m.ParentUser == a.self.User)
		out.Quoted = t.subject
	} else if out.Addressed && out.Chat.Kind == channel.Room {
		out.Chat.Thread = m.TS
	}

	out.From = channel.Person{ID: m.Bot, Name: m.Username}
	if m.User != "" {
		out.From = a.personOf(ctx, m.User)
	}
	out.From.Bot = out.From.Bot || m.Bot != ""
	out.Text = a.plain(ctx, m.Text)
	for _, attached := range m.Attachments {
		if attached.Shared || m.Text == "" { // any other is the preview of a link
			out.Text = strings.TrimSpace(out.Text + "\n> " + strings.ReplaceAll(a.plain(ctx, cmp.Or(attached.Text, attached.Fallback)), "\n", "\n> "))
		}
	}
	for _, f := range m.Files {
		out.Files = append(out.Files, a.attachmentOf(f))
	}
	return out
}

type command struct {
	Command, Text string
	Team          string `json:"team_id"`
	Channel       string `json:"channel_id"`
	User          string `json:"user_id"`
	Trigger       string `json:"trigger_id"`
}

func (a *adapter) takeCommand(ctx context.Context, inbox channel.Inbox, c command) error {
	if c.Channel == "" || c.User == "" || c.Trigger == "" {
		return nil
	}
	lookups, cancel := context.WithTimeout(ctx, lookupTime)
	defer cancel()
	// A command can be given anywhere, also where the app cannot answer. Asked afresh, as it may just have been invited.
	r, err := a.askForRoom(lookups, c.Channel)
	if codeOf(err) == "channel_not_found" || err == nil && !r.Direct && r.Member != nil && !*r.Member {
		return errNotInvited
	} else if err == nil {
		a.rooms.Put(c.Channel, r)
	}
	return inbox.Take(ctx, channel.Message{
		Key: "command:" + c.Trigger, Chat: a.chatOf(lookups, c.Team, c.Channel, ""), From: a.personOf(lookups, c.User),
		Text: commandText(c.Command, a.plain(lookups, c.Text), inbox.Commands()), Addressed: true,
	})
}

// commandText takes any name that is none of chela's commands for the umbrella, so that it can be renamed.
func commandText(name, args string, known []channel.Command) string {
	if name != umbrella && slices.ContainsFunc(known, func(c channel.Command) bool { return "/"+c.Name == name }) {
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

func (a *adapter) takePress(ctx context.Context, inbox channel.Inbox, p press) error {
	if p.Type != "block_actions" || len(p.Actions) == 0 || p.Actions[0].Type != "button" || p.Actions[0].Value == "" || p.Channel.ID == "" || p.User.ID == "" {
		return nil
	}
	lookups, cancel := context.WithTimeout(ctx, lookupTime)
	defer cancel()
	chat := a.chatOf(lookups, p.Team.ID, p.Channel.ID, "")
	if p.Message.Thread != p.Message.TS && p.Message.Subtype != "thread_broadcast" { // else it was sent to the chat itself
		chat.Thread = p.Message.Thread
	}
	return inbox.Take(ctx, channel.Message{
		Key: "press:" + p.Channel.ID + ":" + p.User.ID + ":" + p.Actions[0].At, Chat: chat, From: a.personOf(lookups, p.User.ID),
		Text: p.Actions[0].Value, Addressed: true,
	})
}
