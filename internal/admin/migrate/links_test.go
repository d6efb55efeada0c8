package migrate

import (
	"testing"

	"chela/internal/testkit/check"
)

func TestAPersonsOwnNumberMakesNoContactTheOwnerAndSendsNoCodes(t *testing.T) {
	for _, keys := range []string{``, `selfChatMode: true`} {
		r := newRig(t, `{channels: {defaults: {groupPolicy: "open"}, whatsapp: {
			dmPolicy: "pairing", allowFrom: ["+15551234567"], mediaMaxMb: 50, debounceMs: 0, ackReaction: {emoji: "👀"}, `+keys+`}}}`)
		r.theirs("credentials/whatsapp/default/creds.json", `{"noiseKey": "private-123456"}`)
		r.theirs("credentials/whatsapp-allowFrom.json", `{"allowFrom": ["4915112345678"]}`)
		report, cfg := r.move(), r.config()
		account, on := cfg.ChannelAccount("whatsapp", "")
		check.EqualText(r, []any{on, account.OffersPairing(), cfg.Owners(account), account.MediaMaxMb, report.Senders.Added, cfg.Warnings}, "[true false [] 50 1 []]", keys)
		check.Matches(r, report, "chela channels login whatsapp", "your own number", "!no chat account is named")
		check.Omits(r, survey(r.state), "creds.json")
	}
}

func TestASpareNumberKeepsItsOwnerAndItsPairing(t *testing.T) {
	r := newRig(t, `{channels: {whatsapp: {accounts: {bot: {selfChatMode: false, authDir: "~/wa", allowFrom: ["+1 (555) 123-4567"]}}}}}`)
	report, cfg := r.move(), r.config()
	account, _ := cfg.ChannelAccount("whatsapp", "bot")
	check.EqualText(r, []any{account.OffersPairing(), cfg.Owners(account)}, "[true [+15551234567]]")
	check.Matches(r, report, "chela channels login whatsapp --account bot", "!your own number")
}

func TestALinkWithNoSettingsIsNamed(t *testing.T) {
	r := newRig(t, `{}`)
	r.theirs("credentials/whatsapp/default/creds.json", `{}`)
	check.Matches(r, r.move(), "chela channels login whatsapp")
}
