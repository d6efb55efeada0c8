package client

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"strings"

	"go.mau.fi/whatsmeow"
	"go.mau.fi/whatsmeow/types"

	"chela/internal/chat/channel"
	"chela/internal/config"
)

// person has somebody's two addresses: their phone number, and a LID, which hides the number. WhatsApp uses either in a message.
// chela knows people by their number wherever WhatsApp reveals it, since that is what a config lists.
type person struct{ number, lid types.JID }

// personAt finds both addresses of a person. whatsmeow has stored the pair if the message named it.
func (c *connection) personAt(address types.JID) (p person, err error) {
	switch address = address.ToNonAD(); {
	case c.isSelf(address):
		return person{c.number, c.lid}, nil
	case address.Server == types.HiddenUserServer:
		p.lid = address
		p.number, err = c.keys.lids.GetPNForLID(c.ctx, address)
	case address.Server == types.DefaultUserServer:
		p.number = address
		p.lid, err = c.keys.lids.GetLIDForPN(c.ctx, address)
	}
	return p, err
}

// id is the person's id in chela. It is empty for an address that is not a person's.
func (p person) id() string {
	if p.number.User != "" {
		return "+" + p.number.User
	}
	return p.lid.String()
}

func (c *connection) isSelf(address types.JID) bool {
	address = address.ToNonAD()
	return !address.IsEmpty() && (address == c.number || address == c.lid)
}

// parseChat reads the id of a chat or of a person.
func parseChat(id string) (types.JID, error) {
	id = strings.TrimPrefix(id, "user:")
	if number, ok := config.PhoneNumber(id); ok {
		return types.NewJID(number[1:], types.DefaultUserServer), nil
	}
	chat, err := types.ParseJID(strings.ToLower(id))
	if err != nil || chat.User == "" || chat.Server != types.GroupServer && chat.Server != types.HiddenUserServer {
		return chat, channel.Permanent("%q is neither a phone number with its country code, such as +15551234567, nor a group's id, which ends in @g.us", id)
	}
	return chat.ToNonAD(), nil
}

// destination returns the address that a chat's messages go to: a group's, or a person's LID.
func (c *connection) destination(ctx context.Context, chat types.JID) (types.JID, error) {
	if chat.Server != types.DefaultUserServer {
		return chat, nil
	}
	if p, err := c.personAt(chat); err != nil || !p.lid.IsEmpty() {
		return p.lid, err
	}
	users, err := c.wa.GetUserInfo(ctx, []types.JID{chat})
	if err == nil && users[chat].LID.IsEmpty() {
		err = channel.Permanent("+%s is not on WhatsApp", chat.User)
	}
	return users[chat].LID, err
}

// messageKey returns the Key of a message. Senders choose their messages' ids, so an id counts only together with its
// author, and nobody can edit, delete or shadow the message of another.
func (c *connection) messageKey(group types.JID, author person, id string) string {
	address := author.lid
	if address.IsEmpty() {
		address = author.number
	}
	return fmt.Sprintf("%.16x", sha256.Sum256(fmt.Appendln(nil, c.number, group, address, id)))
}

// idStem is the length of a message id without its check digits.
const idStem = len(whatsmeow.WebMessageIDPrefix) + 12

// messageID returns the id for a message of chela's. A phone shows an id only once, so each attempt at a part has the same.
// Its check digits tell chela's messages from those of the number's holder, with no record that could be lost or lag behind.
func (c *connection) messageID(key string) string {
	if key == "" {
		key = rand.Text()
	}
	return c.withCheckDigits(fmt.Sprintf("%s%.6X", whatsmeow.WebMessageIDPrefix, sha256.Sum256([]byte(key))))
}

func (c *connection) withCheckDigits(stem string) string {
	return fmt.Sprintf("%s%.3X", stem, sha256.Sum256([]byte(c.number.User+stem)))
}

// isOwnID reports whether this chela, or another that is linked to the same number, has made a message id.
func (c *connection) isOwnID(id string) bool {
	return len(id) > idStem && id == c.withCheckDigits(id[:idStem])
}
