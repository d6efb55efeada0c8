package whatsapptest

import (
	"cmp"
	"regexp"
	"slices"

	"go.mau.fi/whatsmeow/proto/waE2E"
	"go.mau.fi/whatsmeow/types"

	"chela/internal/chat/channeltest"
	"chela/internal/core/work"
)

var webMessageID = regexp.MustCompile(`^3EB0[0-9A-F]{18}$`)

// Shown is a message of the linked device's, as the phone of its recipient has it.
type Shown struct {
	channeltest.Shown
	Body *waE2E.Message
}

// FailSend implements channeltest.Fake.
func (s *Server) FailSend(fault channeltest.Fault) { s.update(func() { s.fault = fault }) }

// LoseConfirmation makes the next message reach its phone, and its sender never hear of that.
func (s *Server) LoseConfirmation() { s.update(func() { s.unconfirmed = true }) }

// Chat lists the linked device's messages in a chat.
func (s *Server) Chat(id string) (messages []Shown) {
	s.update(func() {
		for _, m := range s.screens[id] {
			messages = append(messages, *m)
		}
	})
	return messages
}

// Screen implements channeltest.Fake.
func (s *Server) Screen(to work.Route) (screen []channeltest.Shown) {
	for _, m := range s.Chat(to.To) {
		screen = append(screen, m.Shown)
	}
	return screen
}

// take passes a message from the linked device to the phones that it is for.
func (s *Server) take(c *conn, n *node) {
	id, to := n.AttrGetter().String("id"), n.AttrGetter().JID("to")
	require(webMessageID.MatchString(id), "an id has the form of WhatsApp Web's")
	require(n.Attrs["category"] != "peer", "the client has no cause to ask the phone for a message again")
	ack := attrs{"class": "message", "id": id, "from": to, "t": now()}
	if s.fault != 0 {
		ack["error"] = map[channeltest.Fault]int{channeltest.Outage: 500, channeltest.RateLimited: 429, channeltest.Forbidden: 403}[s.fault]
		s.fault = 0
		c.write(element("ack", ack))
		return
	}

	copies, participants := map[*Person]*waE2E.Message{}, n.GetChildByTag("participants")
	for _, recipient := range participants.GetChildren() {
		enc, p := recipient.GetChildByTag("enc"), s.personAt(recipient.AttrGetter().JID("jid"))
		require(enc.Attrs["type"] != "pkmsg" || bytesOf(n, "device-identity") != nil, "a new session comes with the device's identity")
		copies[p] = p.decrypt(s.device, enc)
	}
	var body *waE2E.Message
	if to.Server == types.GroupServer {
		require(len(copies) == len(s.people()), "every member gets the sender key")
		body = s.Contact.decryptInGroup(s.device, copies[s.Contact].GetSenderKeyDistributionMessage(), bytesOf(n, "enc"))
	} else {
		own := copies[s.Holder].GetDeviceSentMessage()
		require(own.GetDestinationJID() == to.String(), "the holder's phone gets a copy")
		if body = copies[s.personAt(to)]; s.personAt(to) == s.Holder {
			body = own.GetMessage()
		}
	}
	s.show(s.chatName(to), id, body)
	if !s.unconfirmed {
		c.write(element("ack", ack))
	}
	s.unconfirmed = false
}

func (s *Server) show(chat, id string, body *waE2E.Message) {
	change := cmp.Or(body.GetEditedMessage().GetMessage(), body).GetProtocolMessage()
	target := cmp.Or(change.GetKey().GetID(), id)
	i := slices.IndexFunc(s.screens[chat], func(m *Shown) bool { return m.ID == target })
	switch {
	case change == nil && i < 0:
		s.screens[chat] = append(s.screens[chat], s.render(id, body))
	case change == nil, i < 0: // a phone drops an id that it has, and a change to one that it lacks
	case change.GetType() == waE2E.ProtocolMessage_REVOKE:
		s.screens[chat] = slices.Delete(s.screens[chat], i, i+1)
	default:
		s.screens[chat][i] = s.render(target, change.GetEditedMessage())
	}
}

func (s *Server) render(id string, body *waE2E.Message) *Shown {
	m := &Shown{Body: body, Shown: channeltest.Shown{
		ID: id, Text: cmp.Or(body.GetConversation(), body.GetExtendedTextMessage().GetText()), Name: body.GetDocumentMessage().GetFileName(),
		FetchesLinks: body.GetExtendedTextMessage().GetMatchedText() != "",
	}}
	switch {
	case body.DocumentMessage != nil:
		m.File = s.openFile(body.DocumentMessage)
	case body.ImageMessage != nil:
		m.File = s.openFile(body.ImageMessage)
	case body.AudioMessage != nil:
		m.File = s.openFile(body.AudioMessage)
	case body.VideoMessage != nil:
		m.File = s.openFile(body.VideoMessage)
	default:
		require(m.Text != "", "a message has a text or a file")
	}
	return m
}
