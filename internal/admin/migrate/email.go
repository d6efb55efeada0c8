package migrate

import (
	"cmp"
	"net"
	"strings"
)

// convertMail turns the mailboxes of OpenClaw's IMAP plugin into accounts of the email channel. They are left switched off,
// because that plugin only reads mail, and the channel answers it and takes the senders that it lists for owners.
func (c *converter) convertMail(mailboxes []*node) {
	if len(mailboxes) == 0 || find(c.root, "channels", "email") != nil {
		return
	}
	put(c.root, boolean(false), "channels", "email", "enabled")
	for _, mailbox := range mailboxes {
		set := func(key string, value *node) { put(c.root, value, "channels", "email", "accounts", mailbox.Key, key) }
		scheme := "imaps://"
		if textAt(mailbox, "secure") == "false" {
			scheme = "imap://"
		}
		set("imap", text(scheme+net.JoinHostPort(textAt(mailbox, "host"), cmp.Or(textAt(mailbox, "port"), "993"))))
		if user := textAt(mailbox, "user"); strings.Contains(user, "@") {
			set("address", text(user))
		} else {
			set("user", find(mailbox, "user"))
		}
		set("password", find(mailbox, "password"))
		set("mailbox", find(mailbox, "mailbox"))
		set("allowFrom", find(mailbox, "allowedSenders"))
		if textAt(mailbox, "senderAuth", "acceptTrustedAuthservId") == "true" {
			set("authservId", find(mailbox, "senderAuth", "trustedAuthservIds"))
		}
	}
	c.report.needsReview("channels.email", "it has the IMAP plugin's mailboxes, and is switched off, since chela answers the senders in allowFrom and may take "+
		"them for owners. Check that list, add address and smtp where they are missing, bind the account to its agent, and set enabled to true")
}
