package migrate

import (
	"testing"

	"chela/internal/chat/email"
	"chela/internal/testkit/check"
)

func TestMailboxesAreCarriedSwitchedOff(t *testing.T) {
	r := newRig(t, `{plugins: {entries: {imap: {config: {accounts: {work: {
		host: "imap.example.test", user: "bot@example.test", password: "mail-password", mailbox: "Bot", agentId: "main", allowedSenders: ["@example.test"],
		senderAuth: {trustedAuthservIds: ["mx.example.test"], acceptTrustedAuthservId: true}}}}}}}}`)
	_, err := OpenClaw(t.Context(), Options{Env: r.env})
	check.Must(t, err)
	check.Equal(t, len(r.config().ChannelAccounts()), 0)
	account := r.config().AccountsIfEnabled("email")[0]
	check.Equal(t, []any{account.ID, account.Credentials["password"], account.AllowFrom, account.Options}, []any{"work", "mail-password", []string{"@example.test"},
		email.Options{Address: "bot@example.test", IMAP: "imaps://imap.example.test:993", Mailbox: "Bot", AuthservID: []string{"mx.example.test"}}})
}
