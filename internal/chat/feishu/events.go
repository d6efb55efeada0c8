package feishu

import (
	"context"
	"encoding/json"
	"errors"

	"chela/internal/chat/channel"
)

// event has the fields of all the events that chela reads.
type event struct {
	Header struct {
		ID   string `json:"event_id"`
		Type string `json:"event_type"`
	}
	Event struct {
		// A new message.
		Sender struct {
			ID   personID `json:"sender_id"`
			Type string   `json:"sender_type"`
		}
		Message eventMessage

		// A recall.
		ChatID    string `json:"chat_id"`
		MessageID string `json:"message_id"`

		// The press of a button.
		Operator personID
		Action   struct{ Value buttonValue }
		Context  struct {
			ChatID string `json:"open_chat_id"`
		}
	}
}

type personID struct {
	OpenID string `json:"open_id"`
}

// eventMessage is a message in the form that an event has, which differs from the API's.
type eventMessage struct {
	place
	ChatType string `json:"chat_type"`
	Type     string `json:"message_type"`
	Content  string
	Mentions []struct {
		Key, Name string
		ID        personID
	}
}

// acceptEvent commits an event. It returns what the person's app is to be told, if anything.
func (c *connection) acceptEvent(ctx context.Context, payload []byte) (response []byte, err error) {
	var e event
	err = json.Unmarshal(payload, &e)
	// Other events use the same field names for other things, so a field of an unexpected type is no reason to lose one.
	if _, odd := errors.AsType[*json.UnmarshalTypeError](err); err != nil && !odd {
		c.inbox.Log("an event from Feishu was skipped", "error", err)
		return nil, nil
	}
	switch e.Header.Type {
	case "im.message.receive_v1":
		return nil, c.acceptNew(ctx, e)
	case "im.message.recalled_v1":
		recalled := place{ID: e.Event.MessageID, ChatID: e.Event.ChatID}
		return nil, c.inbox.Accept(ctx, channel.Message{Key: recalled.key(), ID: recalled.ID, Change: channel.Deleted})
	case "card.action.trigger":
		return c.acceptPress(ctx, e)
	}
	return nil, nil
}

func (c *connection) acceptNew(ctx context.Context, e event) error {
	from := e.Event.Message
	m := message{place: from.place, Type: from.Type}
	m.Body.Content, m.Sender.ID, m.Sender.Type = from.Content, e.Event.Sender.ID.OpenID, e.Event.Sender.Type
	for _, named := range from.Mentions {
		m.Mentions = append(m.Mentions, mention{Key: named.Key, ID: named.ID.OpenID, Name: named.Name})
	}
	if !c.fromOthers(m) {
		return nil
	}
	return c.inbox.Accept(ctx, c.toMessage(ctx, c.chatOfType(ctx, m.ChatID, from.ChatType), m))
}

func (c *connection) acceptPress(ctx context.Context, e event) (response []byte, err error) {
	pressed, person := e.Event.Action.Value, e.Event.Operator.OpenID
	if pressed.Command == "" || person == "" || e.Event.Context.ChatID == "" {
		return nil, nil
	}
	chat, err := c.chat(ctx, e.Event.Context.ChatID)
	if err != nil { // Feishu does not send a press again, so the person has to know that it did not count
		c.inbox.Log("the press of a button was not taken", "error", err)
		return json.Marshal(object{"toast": object{"type": "error", "content": "That did not work. Type " + pressed.Command + " instead."}})
	}
	chat.Thread = pressed.Thread
	return nil, c.inbox.Accept(ctx, channel.Message{
		Key: "press:" + e.Header.ID, Chat: chat, From: channel.Person{ID: person, Name: c.nameOf(ctx, person)}, Text: pressed.Command, Addressed: true,
	})
}
