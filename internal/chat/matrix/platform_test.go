package matrix

import (
	"path/filepath"
	"testing"

	"chela/internal/chat/access"
	"chela/internal/chat/channel"
	"chela/internal/config"
	"chela/internal/testkit/check"
)

func load(t *testing.T, text string) *config.Config {
	dir := t.TempDir()
	check.WriteFile(t, filepath.Join(dir, "chela.json"), text)
	cfg, err := config.Load(config.Env{"HOME": dir, "CHELA_STATE_DIR": dir}, config.Registry{Platforms: config.Platforms{Platform().Platform}})
	check.Must(t, err)
	return cfg
}

func TestOnlyAWholeIDMakesAnOwner(t *testing.T) {
	cfg := load(t, `{channels: {matrix: {password: "secret-1", dm: {policy: "allowlist",
		allowFrom: [" @Ann:example.org:8448", "matrix:@bo:example.org", "user:@cy:example.org", "@dee", "12345", "telegram:1"]}}}}`)
	account := cfg.ChannelAccounts()[0]
	check.Equal(t, cfg.Owners(account), []string{"@Ann:example.org:8448", "@bo:example.org", "@cy:example.org"})
	for sender, owner := range map[string]bool{"@ann:example.org:8448": true, "@ann:example.org": false, "@dee:example.org": false} {
		d := access.Decide(cfg, account, channel.Message{From: channel.Person{ID: sender}, Chat: channel.Chat{Kind: channel.Direct}}, access.Paired{})
		check.Equal(t, []bool{d.Owner, d.Verdict == access.Answer}, []bool{owner, owner}, sender)
	}
}

func TestAccountsInheritTheRulesForInvitations(t *testing.T) {
	cfg := load(t, `{channels: {matrix: {homeserver: "https://example.org", accessToken: "secret-1", dm: {allowFrom: ["@ann:example.org"]},
		rooms: {"!Ab:example.org": {autoReply: true}, "!off:example.org": {enabled: false}, "*": {}},
		accounts: {work: {userId: "@work:example.org", password: "secret-2"}}}}}`)
	check.Equal(t, len(cfg.ChannelAccounts()), 2)
	work, _ := cfg.ChannelAccount("matrix", "work")
	check.Equal(t, work.Options, any(Options{
		Connection: Connection{Homeserver: "https://example.org", UserID: "@work:example.org"},
		AllowFrom:  []string{"@ann:example.org"}, Rooms: []string{"!Ab:example.org"},
	}))
	check.Equal(t, *work.Places["!Ab:example.org"].RequireMention, false)
	check.Equal(t, work.Credentials[AccessToken], "")
}
