package slack

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"chela/internal/channel"
)

// lookupTime is for all the names in a message. Slack wants its acknowledgement within 3 s, and a
// message can do without them.
const lookupTime = 2 * time.Second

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
	out.Chat.Thread = m.Thread
	if m.Thread != "" && m.Thread != m.TS {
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
