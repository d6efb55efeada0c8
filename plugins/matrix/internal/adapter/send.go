package adapter

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"maunium.net/go/mautrix"
	"maunium.net/go/mautrix/event"
	"maunium.net/go/mautrix/id"

	"chela/internal/base/texts"
	"chela/internal/chat/channel"
	"chela/internal/core/work"
)

const (
	typingTime = 8 * time.Second
	// By default Synapse takes ten events at once, and then one in five seconds. Previews stay below that, so that the
	// reply itself never has to wait.
	previewGap, previewBurst = 6 * time.Second, 4
)

// Send implements channel.Sender.
func (a *adapter) Send(ctx context.Context, to work.Route, part channel.Part) (messageID string, err error) {
	err = a.use(ctx, func(c *connection) error {
		room, content, err := c.compose(ctx, to, part)
		if err != nil {
			return err
		}
		if content.RelatesTo, err = c.relation(ctx, room, to, part); err != nil {
			return err
		}
		sent, err := c.post(ctx, room, event.EventMessage, content, part.Key)
		if content.RelatesTo != nil && statusOf(err) == http.StatusBadRequest { // the thread is unknown, or in the room before an upgrade
			content.RelatesTo = nil
			sent, err = c.post(ctx, room, event.EventMessage, content, transactionID(part.Key, "alone"))
		}
		if err != nil {
			return err
		}
		messageID = sent.String()
		return c.finish(ctx, room, to, sent, part)
	})
	return messageID, err
}

// compose returns a part's content, and the room that it was made for.
func (c *connection) compose(ctx context.Context, to work.Route, part channel.Part) (*room, *event.MessageEventContent, error) {
	room, err := c.destination(ctx, to)
	if err != nil {
		return nil, nil, err
	}
	if part.File == "" {
		return room, textContent(withLegend(part), room), nil
	}
	content, err := c.upload(ctx, part, room)
	if err != nil {
		return nil, nil, err
	}
	// An upload takes long enough for the room to change.
	if room, err = c.destination(ctx, to); err == nil && (room.encryption != nil) != (content.File != nil) {
		err = errors.New("the room's encryption changed during the upload")
	}
	return room, content, err
}

func (c *connection) relation(ctx context.Context, room *room, to work.Route, part channel.Part) (*event.RelatesTo, error) {
	if answered := cmp.Or(to.Thread, part.ReplyTo); isPerson(to) && answered != "" {
		if where, err := c.store.roomOf(ctx, answered); err != nil || where != "" && where != room.id {
			return nil, err
		}
	}
	relation := &event.RelatesTo{}
	if isEventID(part.ReplyTo) {
		relation.SetReplyTo(id.EventID(part.ReplyTo))
	}
	if isEventID(to.Thread) {
		relation.SetThread(id.EventID(to.Thread), id.EventID(cmp.Or(to.Message, to.Thread)))
	}
	if relation.InReplyTo == nil {
		return nil, nil
	}
	return relation, nil
}

// transactionID derives the id of a further request that belongs to a part. Without a key, each attempt gets a new one.
func transactionID(key, purpose string) string {
	if key == "" {
		return ""
	}
	return key + "." + purpose
}

// post sends an event, encrypted if the room is. The homeserver drops a repeat of a transaction id.
func (c *connection) post(ctx context.Context, room *room, kind event.Type, content any, transaction string) (id.EventID, error) {
	data, err := json.Marshal(content)
	if err != nil {
		return "", err
	}
	content = json.RawMessage(data)
	if room.encryption != nil {
		if c.keys == nil {
			return "", &channel.Error{Err: errEncryptionOff, Permanent: true}
		}
		if content, err = c.keys.encrypt(ctx, room, kind, data, c.receiving.Load()); err != nil {
			return "", err
		}
		kind = event.EventEncrypted
	}
	sent, err := c.api.SendMessageEvent(ctx, room.id, kind, content, mautrix.ReqSendEvent{TransactionID: transaction})
	if err != nil {
		return "", err
	}
	return sent.EventID, nil
}

// finish notes a message that has been sent or edited, and adds its buttons.
func (c *connection) finish(ctx context.Context, room *room, to work.Route, message id.EventID, part channel.Part) error {
	if isPerson(to) || len(part.Buttons) > 0 {
		if err := c.store.addMessage(ctx, room.id, message, part.Buttons); err != nil {
			return err
		}
	}
	c.addButtons(ctx, room, message, part)
	if part.Key == "" { // a preview, after which the writing goes on
		return nil
	}
	if _, typing := c.typing.LoadAndDelete(room.id); typing {
		_, _ = c.api.UserTyping(ctx, room.id, false, 0) // it would end by itself in a moment
	}
	return nil
}

// roomWith returns the room that one of the bot's messages is in.
func (c *connection) roomWith(ctx context.Context, to work.Route, messageID string) (id.RoomID, error) {
	if !isPerson(to) {
		return c.groupID(ctx, targetOf(to))
	}
	roomID, err := c.store.roomOf(ctx, messageID)
	if err == nil && roomID == "" {
		err = channel.Permanent("the message is not known")
	}
	return roomID, err
}

// Edit implements channel.Editor.
func (a *adapter) Edit(ctx context.Context, to work.Route, messageID string, part channel.Part) error {
	if part.Key == "" { // a preview is better skipped than waited for
		soon, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		if err := a.previews.Wait(soon, "", previewGap, previewBurst); err != nil {
			return err
		}
	}
	return a.use(ctx, func(c *connection) error {
		roomID, err := c.roomWith(ctx, to, messageID)
		if err != nil {
			return err
		}
		room, err := c.roomForSending(ctx, roomID)
		if err != nil {
			return err
		}
		if isPerson(to) && !room.isDirectWith(targetOf(to)) {
			return channel.Permanent("the message's room is no longer private")
		}
		content := textContent(withLegend(part), room)
		edit := &event.MessageEventContent{
			MsgType: content.MsgType, Body: "* " + texts.Head(content.Body, 200), Mentions: content.Mentions, BeeperLinkPreviews: content.BeeperLinkPreviews,
			NewContent: content, RelatesTo: (&event.RelatesTo{}).SetReplace(id.EventID(messageID)),
		}
		if _, err := c.post(ctx, room, event.EventMessage, edit, transactionID(part.Key, "edit")); err != nil {
			return err
		}
		return c.finish(ctx, room, to, id.EventID(messageID), part)
	})
}

// Delete implements channel.Editor.
func (a *adapter) Delete(ctx context.Context, to work.Route, messageID string) error {
	return a.use(ctx, func(c *connection) error {
		roomID, err := c.roomWith(ctx, to, messageID)
		if err == nil {
			_, err = c.api.RedactEvent(ctx, roomID, id.EventID(messageID), mautrix.ReqRedact{TxnID: digest(messageID)})
		}
		return err
	})
}

// Typing implements channel.TypingIndicator.
func (a *adapter) Typing(ctx context.Context, to work.Route) error {
	return a.use(ctx, func(c *connection) error {
		rooms, err := c.likelyRooms(ctx, to)
		if err != nil || len(rooms) == 0 {
			return err
		}
		c.typing.Store(rooms[0], true)
		_, err = c.api.UserTyping(ctx, rooms[0], true, typingTime)
		return err
	})
}
