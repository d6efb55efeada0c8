package email

import (
	"slices"
	"strings"
)

// provider is a mail service whose servers are known.
type provider struct {
	domains    string // of its addresses, with spaces between them
	imap, smtp string
	// authservID is set only if the service is known to put an Authentication-Results header of that name on every mail.
	authservID string
	// severalHeaders is set if it writes several, and always one with a result for DMARC.
	severalHeaders bool
	unfit          string // why its mailboxes cannot be used, if they cannot
}

func providers() []provider {
	return []provider{
		{domains: "gmail.com googlemail.com", imap: "imap.gmail.com", smtp: "smtp.gmail.com", authservID: "mx.google.com"},
		{domains: "yahoo.com ymail.com", imap: "imap.mail.yahoo.com", smtp: "smtp.mail.yahoo.com", authservID: "*.yahoo.com"},
		{domains: "aol.com", imap: "imap.aol.com", smtp: "smtp.aol.com", authservID: "*.yahoo.com"},
		{domains: "gmx.net gmx.de gmx.at gmx.ch", imap: "imap.gmx.net", smtp: "mail.gmx.net", authservID: "gmx.net"},
		{domains: "web.de", imap: "imap.web.de", smtp: "smtp.web.de:587"},
		{domains: "zohomail.com zoho.com", imap: "imap.zoho.com", smtp: "smtp.zoho.com"},
		{domains: "mailbox.org", imap: "imap.mailbox.org", smtp: "smtp.mailbox.org"},
		{domains: "posteo.de posteo.net", imap: "posteo.de", smtp: "posteo.de"},
		{domains: "qq.com foxmail.com", imap: "imap.qq.com", smtp: "smtp.qq.com"},
		{domains: "163.com", imap: "imap.163.com", smtp: "smtp.163.com"},
		{domains: "icloud.com me.com mac.com", imap: "imap.mail.me.com", smtp: "smtp.mail.me.com:587", authservID: "*.icloud.com", severalHeaders: true},
		{domains: "fastmail.com fastmail.fm", imap: "imap.fastmail.com", smtp: "smtp.fastmail.com", authservID: "*.messagingengine.com", severalHeaders: true},
		{domains: "outlook.com hotmail.com live.com", imap: "outlook.office365.com", unfit: "Microsoft takes no password over IMAP, and chela has no other way to sign in"},
	}
}

// findProvider goes by the IMAP server if one is given, since that is who receives the mail. It returns the zero provider
// if it knows none.
func findProvider(domain, imapHost string) provider {
	for _, p := range providers() {
		if p.imap == imapHost || imapHost == "" && slices.Contains(strings.Fields(p.domains), domain) {
			return p
		}
	}
	return provider{}
}

// providerDomains lists how the addresses of the providers end.
func providerDomains() (endings []string) {
	for _, p := range providers() {
		for domain := range strings.FieldsSeq(p.domains) {
			endings = append(endings, "@"+domain)
		}
	}
	return endings
}
