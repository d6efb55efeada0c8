package whatsapp

import (
	"path/filepath"
	"testing"

	"chela/internal/chat/access"
	"chela/internal/chat/channel"
	"chela/internal/config"
	"chela/internal/testkit/check"
)

const holder, contact, group = "+15550000001", "+15551234567", "120363000000000001@g.us"

func load(t *testing.T, text string) (*config.Config, config.ChannelAccount) {
	t.Helper()
	dir := t.TempDir()
	check.WriteFile(t, filepath.Join(dir, "chela.json"), text)
	cfg, err := config.Load(config.Env{"HOME": dir, "CHELA_STATE_DIR": dir}, config.Registry{Platforms: config.Platforms{Platform().Platform}})
	check.Must(t, err)
	return cfg, cfg.ChannelAccounts()[0]
}

// decide says what becomes of a message. The holder has the approval that linking records.
func decide(t *testing.T, keys, from, chat string) access.Decision {
	t.Helper()
	cfg, account := load(t, `{channels: {whatsapp: {enabled: true, `+keys+`}}}`)
	m := channel.Message{From: channel.Person{ID: from}, Chat: channel.Chat{ID: chat, Kind: channel.Direct}, Addressed: true}
	if chat == group {
		m.Chat.Kind = channel.Group
	}
	return access.Decide(cfg, account, m, access.Paired{Approved: from == holder, Owner: from == holder})
}

func TestOnAPersonsOwnNumberOnlyTheirChatWithThemselvesIsAnswered(t *testing.T) {
	for _, keys := range []string{
		``, `selfChatMode: true`, `dmPolicy: "pairing"`, `dmPolicy: "pairing", groupPolicy: "open"`, `dmPolicy: "allowlist", allowFrom: ["` + holder + `"]`,
		`accounts: {home: {dmPolicy: "pairing"}}`, `selfChatMode: false, accounts: {home: {selfChatMode: true}}`,
	} {
		own := decide(t, keys, holder, holder)
		check.Equal(t, own.Verdict == access.Answer && own.Owner, true, keys)
		for _, other := range [][2]string{{contact, contact}, {contact, group}, {holder, group}} {
			check.Equal(t, decide(t, keys, other[0], other[1]).Verdict, access.Ignore, keys, other)
		}
	}
}

func TestWhatTheConfigAllowsIsAnswered(t *testing.T) {
	for _, c := range []struct {
		keys, from, chat string
		want             access.Verdict
		owner            bool
	}{
		{`allowFrom: ["` + contact + `"]`, contact, contact, access.Answer, false},
		{`groups: {"` + group + `": {}}`, holder, group, access.Answer, true},
		{`groups: {"*": {}}`, contact, group, access.Ignore, false},
		{`groups: {"*": {}}, groupAllowFrom: ["*"]`, contact, group, access.Answer, false},
		{`dmPolicy: "disabled"`, holder, holder, access.Ignore, true},
		{`selfChatMode: false`, contact, contact, access.Pair, false},
		{`selfChatMode: false, accounts: {work: {}}`, contact, contact, access.Pair, false},
		{`selfChatMode: false, allowFrom: ["15551234567"]`, contact, group, access.Answer, true},
	} {
		if d := decide(t, c.keys, c.from, c.chat); d.Verdict != c.want || d.Owner != c.owner {
			t.Errorf("%+v: %+v", c, d)
		}
	}
}

func TestANumberMatchesInAnyUsualSpelling(t *testing.T) {
	for _, entry := range []string{
		"15551234567", "+1 (555) 123-4567", "1.555.123.4567", "001 555 123 4567", "whatsapp:+1 555 123 4567", "WhatsApp:15551234567",
		"15551234567@s.whatsapp.net", "15551234567:12@s.whatsapp.net", "15551234567@c.us", "\u202a+1\u00a0555\u2011123\u20114567\u202c",
		"＋１（５５５）１２３４５６７", "+1 (0) 555 123 4567",
	} {
		check.Equal(t, Platform().SenderID(entry), contact, entry)
	}
	for entry, want := range map[string]string{
		"15551234567@lid": "15551234567@lid", "telegram:15551234567": "", "0555 123 4567": "0555 123 4567", "*": "*", "1555x1234567": "1555x1234567",
	} {
		check.Equal(t, Platform().SenderID(entry), want, entry)
	}
}

func TestAnotherPlatformsIDIsNotAnOwnersPhoneNumber(t *testing.T) {
	cfg, account := load(t, `{commands: {ownerAllowFrom: ["6591234567", "+1 555 123 4567", "whatsapp:4915112345678"]}, channels: {whatsapp: {enabled: true}}}`)
	check.Equal(t, cfg.Owners(account), []string{contact, "+4915112345678"})
}

func TestDefaults(t *testing.T) {
	_, own := load(t, `{channels: {whatsapp: {enabled: true}}}`)
	_, spare := load(t, `{channels: {whatsapp: {selfChatMode: false, streaming: "partial", accounts: {work: {}}}}}`)
	check.Equal(t, []string{own.DMPolicy, own.ResponsePrefix, own.Streaming.Mode}, []string{"allowlist", "[chela]", "off"})
	check.Equal(t, []string{spare.DMPolicy, spare.ResponsePrefix, spare.Streaming.Mode}, []string{"pairing", "", "partial"})
}

func FuzzPhoneNumber(f *testing.F) {
	f.Add("+1 (555) 123-4567")
	f.Add("0015551234567:3@c.us")
	f.Fuzz(func(t *testing.T, text string) {
		if number, ok := config.PhoneNumber(text); ok {
			again, _ := config.PhoneNumber(number)
			check.Equal(t, again, number)
		}
	})
}
