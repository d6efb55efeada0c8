package whatsapptest

import (
	"cmp"
	"slices"

	"go.mau.fi/whatsmeow"
	"go.mau.fi/whatsmeow/proto/waCommon"
	"go.mau.fi/whatsmeow/proto/waE2E"
	"go.mau.fi/whatsmeow/types"

	"chela/internal/chat/channeltest"
	"chela/internal/core/work"
)

// Message is something that a person sends.
type Message struct {
	From *Person
	// Chat is a group, or whom the holder writes to. It is empty for a message to the holder.
	Chat types.JID
	Body *waE2E.Message
	ID   string // made up if empty
	// ByNumber addresses a direct message by phone numbers, as an older app does.
	ByNumber bool
	// Edit is the kind of change, which the server vouches for.
	Edit types.EditAttribute
}

// queued is a message that is delivered on each connection until it is acknowledged.
type queued struct {
	node         node
	acknowledged bool
}

// Text is the body of a plain message.
func Text(text string) *waE2E.Message { return &waE2E.Message{Conversation: &text} }

// TextWith is the body of a message with mentions or a quotation.
func TextWith(text string, info *waE2E.ContextInfo) *waE2E.Message {
	return &waE2E.Message{ExtendedTextMessage: &waE2E.ExtendedTextMessage{Text: &text, ContextInfo: info}}
}

// GroupChat is Group as an address.
func GroupChat() types.JID { return must(types.ParseJID(Group)) }

func messageKey(chat types.JID, id string) *waCommon.MessageKey {
	return &waCommon.MessageKey{RemoteJID: new(chat.String()), FromMe: new(true), ID: &id}
}

// Write sends a message to the linked device, or keeps it until the device connects. It returns the message's id.
func (s *Server) Write(m Message) string { return locked(s, func() string { return s.post(m) }) }

func (s *Server) post(m Message) (id string) {
	id = cmp.Or(m.ID, s.nextID())
	a := attrs{"id": id, "t": now(), "type": "text", "notify": m.From.Name, "from": m.From.LID}
	if m.Edit != "" {
		a["edit"] = string(m.Edit)
	}
	var content []node
	switch {
	case m.Chat.Server == types.GroupServer, m.Chat.Server == types.BroadcastServer:
		a["from"], a["participant"], a["addressing_mode"] = m.Chat, m.From.LID, "lid"
		m.From.withNumber(a, "participant_pn")
		content = m.From.encryptForGroup(s.device, m.Chat, m.Body)
	case m.From == s.Holder:
		to := cmp.Or(m.Chat, s.Holder.LID)
		if a["recipient"] = to; m.ByNumber {
			to = s.personAt(to).Number
			a["from"], a["recipient"] = m.From.Number, to
		}
		m.Body = &waE2E.Message{DeviceSentMessage: &waE2E.DeviceSentMessage{DestinationJID: new(to.String()), Message: m.Body}}
	case m.ByNumber:
		a["from"], a["sender_lid"] = m.From.Number, m.From.LID
	default:
		m.From.withNumber(a, "sender_pn")
	}
	if content == nil {
		content = []node{m.From.encrypt(s.device, m.Body)}
	}
	s.queue = append(s.queue, &queued{node: element("message", a, content...)})
	s.deliver(s.queue[len(s.queue)-1])
	return id
}

func (s *Server) deliver(q *queued) {
	for _, c := range s.conns {
		if c.active {
			c.write(q.node)
		}
	}
}

func (s *Server) find(id string) *queued {
	return s.queue[slices.IndexFunc(s.queue, func(q *queued) bool { return q.node.Attrs["id"] == id })]
}

// Post implements channeltest.Fake. The contact writes, or the holder to the contact.
func (s *Server) Post(in channeltest.Incoming) channeltest.Posted {
	m, chat := Message{From: s.Contact, Body: Text(in.Text)}, s.Contact.ID()
	switch {
	case in.Mention:
		m.Body = TextWith("@"+s.Holder.LID.User+" "+in.Text, &waE2E.ContextInfo{MentionedJID: []string{s.Holder.LID.String()}})
	case in.Voice:
		m.Body = s.File(whatsmeow.MediaAudio, "", "", in.File)
	case in.File != nil:
		m.Body = s.File(whatsmeow.MediaDocument, in.Name, in.Text, in.File)
	case in.Own:
		m.From, m.Chat = s.Holder, s.Contact.LID
	}
	if in.Where == channeltest.InGroup {
		m.Chat, chat = GroupChat(), Group
	}
	return channeltest.Posted{Ref: s.Write(m), Route: work.Route{To: chat}, Sender: m.From.ID()}
}

// Redeliver implements channeltest.Fake.
func (s *Server) Redeliver(p channeltest.Posted) { s.update(func() { s.deliver(s.find(p.Ref)) }) }

// Acknowledged implements channeltest.Fake.
func (s *Server) Acknowledged(p channeltest.Posted) bool {
	return locked(s, func() bool { return s.find(p.Ref).acknowledged })
}

// Waiting counts the messages that have not been acknowledged.
func (s *Server) Waiting() int {
	return locked(s, func() int {
		return len(slices.DeleteFunc(slices.Clone(s.queue), func(q *queued) bool { return q.acknowledged }))
	})
}
