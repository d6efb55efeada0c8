package slack

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"chela/internal/chat/channel"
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
	LatestReply string `json:"latest_reply"`

	// These are set by events that report a change.
	Changed   *message `json:"message"`
	Previous  *message `json:"previous_message"`
	DeletedTS string   `json:"deleted_ts"`
	Name      string   // of a channel that was renamed
	OldID     string   `json:"old_channel_id"`
	NewID     string   `json:"new_channel_id"`
}

// isWritten is false for edits, deletions and notices, such as that somebody has joined.
func (m message) isWritten() bool {
	return (m.Type == "message" || m.Type == "app_mention") && m.Channel != "" && m.TS != "" && m.User+m.Bot != "" &&
		slices.Contains([]string{"", "file_share", "thread_broadcast", "me_message", "bot_message"}, m.Subtype)
}

func (a *adapter) takeEvent(ctx context.Context, inbox channel.Inbox, p callback) error {
	switch m := p.Event; {
	case m.Type == "channel_id_changed" && m.OldID != "" && m.NewID != "":
		return inbox.Moved(ctx, m.OldID, m.NewID)
	case m.Subtype == "channel_name" || m.Subtype == "group_name":
		if known, ok := a.rooms.Get(m.Channel); ok {
			known.Name = m.Name
			a.rooms.Put(m.Channel, known)
		}
	case m.Subtype == "message_deleted":
		return inbox.Take(ctx, deletion(m.Channel, m.DeletedTS))
	case m.Subtype == "message_changed" && m.Changed != nil:
		return a.takeEdit(ctx, inbox, p)
	case a.fromOthers(m):
		return a.takeMessage(ctx, inbox, p)
	}
	return nil
}

func (a *adapter) fromOthers(m message) bool {
	return m.isWritten() && m.User != a.self.User && (m.Bot == "" || m.Bot != a.self.Bot)
}

func deletion(chat, ts string) channel.Message {
	return channel.Message{Key: chat + ":" + ts, ID: ts, Change: channel.Deleted}
}

func (a *adapter) takeEdit(ctx context.Context, inbox channel.Inbox, p callback) error {
	m, before := *p.Event.Changed, p.Event.Previous
	m.Channel, m.ChannelType = p.Event.Channel, p.Event.ChannelType
	switch {
	case m.Subtype == "tombstone": // what is left of a deleted message that has replies
		return inbox.Take(ctx, deletion(m.Channel, m.TS))
	case !a.fromOthers(m), before != nil && before.Text == m.Text: // the latter for a link's preview, or a new reply
		return nil
	}
	out := a.written(ctx, p.Team, m)
	out.Change = channel.Edited
	return inbox.Take(ctx, out)
}

func (a *adapter) takeMessage(ctx context.Context, inbox channel.Inbox, p callback) error {
	m := p.Event
	key := m.Channel + ":" + m.TS
	if first, ok := a.takenAs.Get(key); ok && first != m.Type { // a mention comes as two events
		return nil
	}
	if err := inbox.Take(ctx, a.written(ctx, p.Team, m)); err != nil {
		return err
	}
	a.takenAs.Put(key, m.Type)
	return nil
}

func (a *adapter) written(ctx context.Context, team string, m message) channel.Message {
	ctx, cancel := context.WithTimeout(ctx, lookupTime)
	defer cancel()
	out := channel.Message{
		Key: m.Channel + ":" + m.TS, ID: m.TS, Chat: a.chatOf(ctx, team, m.Channel, m.ChannelType), Addressed: m.Type == "app_mention" || a.mentioned(m.Text),
	}
	if m.Thread != "" && m.Thread != m.TS {
		out.Chat.Thread = m.Thread
		t := a.threadOf(ctx, m.Channel, m.Thread)
		wrote, _ := a.joined.Get(m.Channel + ":" + m.Thread)
		// Two bots that each took a thread as addressed to them would talk for ever.
		forOthers := m.Bot != "" || strings.HasPrefix(m.Text, "<@")
		out.Addressed = out.Addressed || !forOthers && (wrote || t.joined || m.ParentUser == a.self.User)
		if out.Quoted = t.subject; !wrote && !t.joined { // once it has answered there, it has been given them
			out.QuotedFiles = t.files
		}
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
	out.Files = m.attachments()
	return out
}
