package client

import (
	"context"
	"regexp"
	"strings"
	"time"

	"go.mau.fi/whatsmeow/proto/waE2E"
	"go.mau.fi/whatsmeow/types"
	"go.mau.fi/whatsmeow/types/events"

	"chela/internal/base/texts"
	"chela/internal/chat/channel"
)

const (
	titleTimeout = 10 * time.Second
	excerptBytes = 200
)

var (
	command = regexp.MustCompile(`^/[a-zA-Z][\w-]*(\s|$)`)
	mention = regexp.MustCompile(`@\d+ ?`)
	// plainID matches the message ids that WhatsApp's own apps make. A sender can choose any text, and a model reads it.
	plainID = regexp.MustCompile(`^[\w-]{1,64}$`)
)

// recentMessage is what is remembered of a message, so that it can be quoted and marked as read.
type recentMessage struct {
	chat, sender    types.JID // as WhatsApp gave them
	excerpt         string
	forwarded, read bool
}

func recentKey(chat, id string) string { return strings.TrimPrefix(chat, "user:") + " " + id }

// convert turns what WhatsApp has delivered into a message, and reports whether it is one for chela.
func (c *connection) convert(e *events.Message) (m channel.Message, wanted bool, err error) {
	if !c.concernsAgent(e.Info) {
		return m, false, nil
	}
	body, id, change := c.unwrapChange(e)
	content := contentOf(body)
	if e.IsViewOnce {
		content = viewOnce()
	}
	if change != channel.Deleted && content.text == "" && len(content.files) == 0 || change != "" && c.isSelf(e.Info.Sender) && c.isOwnID(id) {
		return m, false, nil
	}

	var group types.JID
	if e.Info.IsGroup {
		group = e.Info.Chat
		m.Chat = channel.Chat{ID: group.String(), Kind: channel.Group, Title: c.titleOf(group)} // this also learns the members' numbers
	}
	author := e.Info.Sender
	if change == channel.Deleted && e.Info.IsGroup && e.Info.Edit == types.EditAttributeAdminRevoke {
		author, _ = types.ParseJID(e.Message.GetProtocolMessage().GetKey().GetParticipant())
	}
	from, err := c.personAt(author)
	if err != nil || from.id() == "" {
		return m, false, err
	}
	key := c.messageKey(group, from, id)
	if !plainID.MatchString(id) {
		id = ""
	}
	if change == channel.Deleted {
		return channel.Message{Key: key, ID: id, Change: change}, true, nil
	}
	if !e.Info.IsGroup {
		m.Chat = channel.Chat{ID: from.id(), Kind: channel.Direct}
	}
	m.Key, m.ID, m.Change, m.From = key, id, change, channel.Person{ID: from.id(), Name: e.Info.PushName}
	m.More = e.Message.GetMessageContextInfo().GetMessageAssociation().GetAssociationType() == waE2E.MessageAssociation_MEDIA_ALBUM
	c.addContent(&m, content)
	c.addQuote(&m, content.context, from)
	if change == "" {
		c.timers.Put(m.Chat.ID, content.context.GetExpiration())
		c.recent.Put(recentKey(m.Chat.ID, id), recentMessage{
			chat: e.Info.Chat, sender: e.Info.Sender.ToNonAD(), excerpt: strings.Clone(texts.Head(content.text, excerptBytes)), forwarded: m.Forwarded,
		})
	}
	return m, true, nil
}

// concernsAgent reports whether a message was written where the agent can be meant. Whether its sender is admitted is for chela to decide.
func (c *connection) concernsAgent(info types.MessageInfo) bool {
	switch server := info.Chat.Server; {
	case server != types.GroupServer && server != types.DefaultUserServer && server != types.HiddenUserServer, info.Sender.IsBot():
		return false // status updates, broadcast lists, channels and Meta's assistant
	case !c.isSelf(info.Sender):
		return !info.IsFromMe
	case !c.options.Personal(), c.isOwnID(info.ID):
		return false
	case info.IsGroup:
		return true
	}
	// The phone sends each of its devices a copy of all that its holder writes, to whomever.
	if copied := info.DeviceSentMeta; copied != nil {
		if to, err := types.ParseJID(copied.DestinationJID); err != nil || !c.isSelf(to) {
			return false
		}
	}
	return c.isSelf(info.Chat)
}

// unwrapChange returns the body and the id of the message that an event is about, which for an edit or a deletion is an earlier one.
func (c *connection) unwrapChange(e *events.Message) (body *waE2E.Message, id string, change channel.Change) {
	body = e.Message
	if sealed := body.GetSecretEncryptedMessage(); sealed.GetSecretEncType() == waE2E.SecretEncryptedMessage_MESSAGE_EDIT {
		// This fails if the original is older than the link, and the edit then has no content.
		if body, _ = c.wa.DecryptSecretEncryptedMessage(c.ctx, e); body.GetProtocolMessage() == nil {
			return body, sealed.GetTargetMessageKey().GetID(), channel.Edited
		}
	}
	switch p := body.GetProtocolMessage(); {
	case p.GetKey() == nil: // the zero type is a deletion
	case p.GetType() == waE2E.ProtocolMessage_MESSAGE_EDIT:
		return p.GetEditedMessage(), p.GetKey().GetID(), channel.Edited
	case p.GetType() == waE2E.ProtocolMessage_REVOKE:
		return nil, p.GetKey().GetID(), channel.Deleted
	}
	return body, e.Info.ID, ""
}

func (c *connection) titleOf(group types.JID) string {
	title, _ := c.titles.Fetch(group.String(), func() (string, error) { // a message is worth having without it
		ctx, cancel := context.WithTimeout(c.ctx, titleTimeout)
		defer cancel()
		info, err := c.wa.GetGroupInfo(ctx, group)
		if err != nil {
			return "", err
		}
		return info.Name, nil
	})
	return title
}

// addContent fills in the text and the files. On a person's own number, a mention of that number means the person.
func (c *connection) addContent(m *channel.Message, content content) {
	mentioned := map[string]types.JID{}
	for _, entry := range content.context.GetMentionedJID() {
		if address, err := types.ParseJID(entry); err == nil {
			mentioned["@"+address.User] = address
			m.Addressed = m.Addressed || c.isSelf(address) && !c.options.Personal()
		}
	}
	m.Text = strings.TrimSpace(mention.ReplaceAllStringFunc(content.text, func(found string) string {
		name := strings.TrimSpace(found)
		address, ok := mentioned[name]
		if ok && c.isSelf(address) && !c.options.Personal() {
			return ""
		}
		if p, err := c.personAt(address); err == nil && !p.number.IsEmpty() {
			return "@" + p.id() + found[len(name):]
		}
		return found
	}))
	if m.Files, m.Forwarded = content.files, content.context.GetIsForwarded(); m.Forwarded {
		m.Text = strings.TrimSpace("[Forwarded] " + m.Text)
	}
	m.Addressed = m.Addressed || command.MatchString(m.Text)
}

// addQuote fills in the message that m answers.
func (c *connection) addQuote(m *channel.Message, info *waE2E.ContextInfo, from person) {
	if info.GetQuotedMessage() == nil {
		return
	}
	quoted, id := contentOf(info.GetQuotedMessage()), info.GetStanzaID()
	author, _ := types.ParseJID(info.GetParticipant())
	byAgent := c.isSelf(author) && (c.isOwnID(id) || !c.options.Personal())
	// A quotation does not say whether its original was forwarded, so only one that is remembered counts as the sender's own.
	original, known := c.recent.Get(recentKey(m.Chat.ID, id))
	bySender := known && !original.forwarded && original.sender == author.ToNonAD() && (original.sender == from.lid || original.sender == from.number)
	m.Quoted, m.QuotedFiles, m.QuotedOwn = quoted.text, quoted.files, byAgent || bySender
	m.Addressed = m.Addressed || byAgent
}
