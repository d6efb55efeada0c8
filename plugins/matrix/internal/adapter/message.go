package adapter

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"maunium.net/go/mautrix/event"
	"maunium.net/go/mautrix/id"

	"chela/internal/chat/channel"
)

func (r *receiver) handleEvents(ctx context.Context, roomID id.RoomID, events []*event.Event) error {
	for _, e := range events {
		if e.RoomID = roomID; e.Sender == r.me || !isPlainWord(e.Sender.String()) || isState(e) || e.Unsigned.RedactedBecause != nil {
			continue
		}
		plain, err := r.open(ctx, e)
		switch {
		case err == nil:
			err = r.skipOrRetry(ctx, roomID, r.handleEvent(ctx, plain))
		case e.Type == event.EventEncrypted:
			err = r.holdUndecrypted(ctx, e, err)
		default: // a malformed event, or one of a kind that chela has no use for
			err = nil
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// open parses an event's content, and decrypts it if need be.
func (c *connection) open(ctx context.Context, e *event.Event) (*event.Event, error) {
	if err := e.Content.ParseRaw(e.Type); err != nil && !errors.Is(err, event.ErrContentAlreadyParsed) {
		return nil, err
	}
	switch {
	case e.Type != event.EventEncrypted:
		return e, nil
	case c.keys == nil:
		return nil, errEncryptionOff
	}
	return c.keys.decrypt(ctx, e)
}

// fetchEvent returns an earlier event of a room, or nil if the bot cannot read it.
func (c *connection) fetchEvent(ctx context.Context, roomID id.RoomID, eventID id.EventID) (*event.Event, error) {
	if !isEventID(eventID.String()) {
		return nil, nil
	}
	e, err := c.api.GetEvent(ctx, roomID, eventID)
	if refused(err) {
		return nil, nil
	} else if err != nil || e == nil {
		return nil, err
	}
	e.RoomID = roomID
	plain, _ := c.open(ctx, e) // nil if its key is missing
	return plain, ctx.Err()
}

func isEventID(s string) bool { return strings.HasPrefix(s, "$") && len(s) <= 255 && isPlainWord(s) }

// isPlainWord reports whether s has only visible ASCII. Another homeserver can make up ids that have more, to pass for
// somebody else's or to carry a sentence to the model.
func isPlainWord(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return r <= ' ' || r > '~' })
}

// messageKey includes the room, so that an event in one room cannot edit or delete a message of another. It is
// a digest because it becomes the id of a run, and another homeserver may put anything in a room's id.
func messageKey(roomID id.RoomID, eventID id.EventID) string {
	return digest(roomID.String(), eventID.String())
}

func (r *receiver) handleEvent(ctx context.Context, e *event.Event) error {
	switch {
	case e.Type == event.EventRedaction && !e.Mautrix.WasEncrypted: // the homeserver checks only those that it can read
		target := cmp.Or(e.Redacts, e.Content.AsRedaction().Redacts)
		if err := r.dropUndecrypted(ctx, e.RoomID, target); err != nil {
			return err
		}
		return r.inbox.Accept(ctx, channel.Message{Key: messageKey(e.RoomID, target), ID: target.String(), Change: channel.Deleted})
	case e.Type == event.EventReaction:
		return r.handlePress(ctx, e)
	case e.Type != event.EventMessage && e.Type != event.EventSticker:
		return nil
	case e.Content.AsMessage().RelatesTo.GetReplaceID() != "":
		return r.handleEdit(ctx, e)
	}
	return r.handleMessage(ctx, e, e.Content.AsMessage(), "")
}

func (r *receiver) handleEdit(ctx context.Context, e *event.Event) error {
	edit := e.Content.AsMessage()
	original, err := r.fetchEvent(ctx, e.RoomID, edit.RelatesTo.GetReplaceID())
	// The homeserver lets anybody send an edit of any message, and leaves it to clients to ignore those of others.
	if original == nil || original.Sender != e.Sender || original.Type != e.Type || edit.NewContent == nil || original.Unsigned.RedactedBecause != nil {
		return err
	}
	edit.NewContent.RelatesTo = original.Content.AsMessage().RelatesTo
	return r.handleMessage(ctx, original, edit.NewContent, channel.Edited)
}

func (r *receiver) handleMessage(ctx context.Context, e *event.Event, content *event.MessageEventContent, change channel.Change) error {
	if content.MsgType == event.MsgVerificationRequest {
		return nil
	}
	room, err := r.room(ctx, e.RoomID)
	if err != nil {
		return err
	}
	m := r.envelope(room, e, content.RelatesTo.GetThreadParent())
	m.Change, m.From.Bot, m.Files = change, content.MsgType == event.MsgNotice, attachments(content)
	m.Text, m.Addressed = withoutMention(content, r.me, room.nameOf(r.me))
	if m.Text == "" && m.Files == nil && !m.Addressed {
		return nil
	}
	if command, ok := asCommand(m.Text, r.inbox.Commands); ok {
		m.Text, m.Addressed = command, true
	}
	if err := r.addQuote(ctx, &m, e, content.RelatesTo); err != nil {
		return err
	}
	if m.Chat.Thread == "" && r.threadReplies(m.Chat.Kind) == "always" && content.RelatesTo.GetThreadParent() == "" {
		m.Chat.Thread = m.ID
	}
	return r.accept(ctx, room, m)
}

// envelope returns a message with its ids, its chat and its sender. A direct chat has the id of its person and not of its
// room, so that what is meant for that person never follows the room when others join it.
func (r *receiver) envelope(room *room, e *event.Event, thread id.EventID) channel.Message {
	m := channel.Message{
		Key: messageKey(room.id, e.ID), ID: e.ID.String(),
		From: channel.Person{ID: e.Sender.String(), Name: cmp.Or(room.nameOf(e.Sender), e.Sender.Localpart())},
		Chat: channel.Chat{ID: room.id.String(), Kind: channel.Room, Title: room.title},
	}
	if room.peer == e.Sender && !slices.Contains(r.listed, room.id) {
		m.Chat = channel.Chat{ID: m.From.ID, Kind: channel.Direct}
	}
	if r.threadReplies(m.Chat.Kind) != "off" && isEventID(thread.String()) {
		m.Chat.Thread = thread.String()
	}
	return m
}

func (r *receiver) threadReplies(kind channel.Kind) string {
	if kind == channel.Direct {
		return cmp.Or(r.options.DirectThreadReplies, r.options.ThreadReplies)
	}
	return r.options.ThreadReplies
}

func (r *receiver) accept(ctx context.Context, room *room, m channel.Message) error {
	if m.Chat.Kind == channel.Direct {
		if err := r.store.useDirectRoom(ctx, room.id, room.peer, id.EventID(m.ID), id.EventID(m.Chat.Thread)); err != nil {
			return err
		}
	}
	return r.inbox.Accept(ctx, m)
}

// addQuote adds the message that m answers. The first message of a thread answers the thread's root. Later ones name
// the message before them only for apps that know no threads.
func (r *receiver) addQuote(ctx context.Context, m *channel.Message, e *event.Event, relation *event.RelatesTo) error {
	target := relation.GetNonFallbackReplyTo()
	if relation.GetReplyTo() == relation.GetThreadParent() {
		target = relation.GetReplyTo()
	}
	quoted, err := r.fetchEvent(ctx, e.RoomID, target)
	if quoted == nil {
		return r.skipOrRetry(ctx, e.RoomID, err)
	}
	content := r.latestContent(ctx, quoted) // a reply begins as a preview, which has only its first words
	m.Quoted, m.QuotedFiles = textOf(content), attachments(content)
	m.QuotedOwn = quoted.Sender == r.me || quoted.Sender == e.Sender
	m.Addressed = m.Addressed || quoted.Sender == r.me
	return nil
}

// latestContent returns a message's content as it now stands, or else as it was sent.
func (r *receiver) latestContent(ctx context.Context, e *event.Event) *event.MessageEventContent {
	if edit := e.Unsigned.Relations.GetLatestEdit(); edit != nil && edit.Sender == e.Sender {
		edit.RoomID = e.RoomID
		if plain, err := r.open(ctx, edit); err == nil && plain.Content.AsMessage().NewContent != nil {
			return plain.Content.AsMessage().NewContent
		}
	}
	return e.Content.AsMessage()
}
