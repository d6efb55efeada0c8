package access

import (
	"testing"

	"chela/internal/chat/channel"
	"chela/internal/config"
	"chela/internal/testkit/check"
)

func TestAThreadIsASessionOfItsSenderAlone(t *testing.T) {
	account := config.ChannelAccount{Channel: "mail", ID: config.DefaultAccount, Platform: config.Platform{Traits: config.Traits{ThreadSessions: true}}}
	for _, scope := range []string{"", "main", "per-peer"} {
		cfg := &config.Config{Session: config.Session{DMScope: scope, MainKey: "main"}}
		for sender, owner := range map[string]bool{"ann@a.test": true, "bob@b.test": false} {
			m := channel.Message{From: channel.Person{ID: sender}, Chat: channel.Chat{ID: sender, Kind: channel.Direct, Thread: "t1"}}
			check.Equal(t, SessionKey(cfg, account, m, owner), "agent:main:mail:direct:"+sender+":thread:t1", scope)
		}
	}
}
