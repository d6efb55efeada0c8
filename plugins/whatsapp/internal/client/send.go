package client

import (
	"cmp"
	"context"
	"strings"
	"time"

	"go.mau.fi/whatsmeow"
	"go.mau.fi/whatsmeow/proto/waE2E"
	"go.mau.fi/whatsmeow/types"

	"chela/internal/chat/channel"
	"chela/internal/chat/link"
	"chela/internal/core/work"
)

const (
	// WhatsApp publishes no limits, and bans accounts that flood.
	sendGap, sendBurst = time.Second, 10
	// editWindow is a little less than the 15 minutes in which a message can be edited. Phones drop a later edit silently.
	editWindow = 14 * time.Minute
)

// Send implements channel.Sender.
func (a *adapter) Send(ctx context.Context, to work.Route, part channel.Part) (string, error) {
	var file *link.Upload
	if part.File != "" {
		var err error
		if file, err = link.OpenUpload(part.File); err != nil {
			return "", err
		}
		defer file.Close()
	}
	id, err := a.post(ctx, to, part.Key, func(c *connection, _ types.JID) (*waE2E.Message, error) {
		if file != nil {
			return c.upload(ctx, file, part.Voice, a.contextFor(to, part.ReplyTo))
		}
		return textMessage(part, a.contextFor(to, part.ReplyTo)), nil
	})
	if err == nil {
		a.sentAt.Put(id, time.Now())
	}
	return id, err
}

// Edit implements channel.Editor.
func (a *adapter) Edit(ctx context.Context, to work.Route, messageID string, part channel.Part) error {
	if at, _ := a.sentAt.Get(messageID); time.Since(at) > editWindow {
		return channel.Permanent("the message may be too old to be edited")
	}
	_, err := a.post(ctx, to, "", func(c *connection, chat types.JID) (*waE2E.Message, error) {
		return c.wa.BuildEdit(chat, messageID, textMessage(part, nil)), nil
	})
	return err
}

// Delete implements channel.Editor.
func (a *adapter) Delete(ctx context.Context, to work.Route, messageID string) error {
	_, err := a.post(ctx, to, "", func(c *connection, chat types.JID) (*waE2E.Message, error) {
		return c.wa.BuildRevoke(chat, types.EmptyJID, messageID), nil
	})
	return err
}

// post sends the message that build makes, under an id that follows from key.
func (a *adapter) post(ctx context.Context, to work.Route, key string, build func(*connection, types.JID) (*waE2E.Message, error)) (id string, err error) {
	chat, err := parseChat(to.To)
	if err != nil {
		return "", err
	}
	if err := a.pace.Wait(ctx, chat.String(), sendGap, sendBurst); err != nil {
		return "", err
	}
	err = a.request(ctx, func(c *connection) error {
		chat, err := c.destination(ctx, chat)
		if err != nil {
			return err
		}
		message, err := build(c, chat)
		if err != nil {
			return err
		}
		id = c.messageID(key)
		c.keys.sessions.Lock()
		defer c.keys.sessions.Unlock()
		_, err = c.wa.SendMessage(ctx, chat, message, whatsmeow.SendRequestExtra{ID: id})
		return err
	})
	return id, classify(err)
}

// textMessage makes a message with no link preview. It is the sender that fetches one on WhatsApp.
func textMessage(part channel.Part, info *waE2E.ContextInfo) *waE2E.Message {
	text := cmp.Or(part.Text, part.Plain)
	if info == nil {
		return &waE2E.Message{Conversation: &text}
	}
	return &waE2E.Message{ExtendedTextMessage: &waE2E.ExtendedTextMessage{Text: &text, ContextInfo: info}}
}

// contextFor makes a message quote another, and disappear when the chat's others do. It returns nil if neither applies.
func (a *adapter) contextFor(to work.Route, replyTo string) *waE2E.ContextInfo {
	var info *waE2E.ContextInfo
	if quoted, ok := a.recent.Get(recentKey(to.To, replyTo)); ok && replyTo != "" {
		info = &waE2E.ContextInfo{StanzaID: &replyTo, Participant: new(quoted.sender.String()), QuotedMessage: &waE2E.Message{Conversation: &quoted.excerpt}}
	}
	if seconds, _ := a.timers.Get(strings.TrimPrefix(to.To, "user:")); seconds > 0 {
		info = cmp.Or(info, &waE2E.ContextInfo{})
		info.Expiration = &seconds
	}
	return info
}

// Typing implements channel.TypingIndicator. It is the first sign that chela has admitted a message, so it also marks that
// message as read. On a person's own number it shows no typing, which would look like theirs.
func (a *adapter) Typing(ctx context.Context, to work.Route) error {
	c := a.receiver.Load()
	if c == nil {
		return nil // not worth a connection
	}
	key := recentKey(to.To, to.Message)
	if m, ok := a.recent.Get(key); ok && to.Message != "" && !m.read && a.options.MarksRead() && !c.isSelf(m.sender) {
		m.read = true
		a.recent.Put(key, m)
		if err := c.wa.MarkRead(ctx, []string{to.Message}, time.Now(), m.chat, m.sender); err != nil {
			return err
		}
	}
	if a.options.Personal() {
		return nil
	}
	chat, err := parseChat(to.To)
	if err == nil {
		chat, err = c.destination(ctx, chat)
	}
	if err != nil {
		return err
	}
	return c.wa.SendChatPresence(ctx, chat, types.ChatPresenceComposing, types.ChatPresenceMediaText)
}
