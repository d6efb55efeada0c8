package setup

import (
	"testing"

	"chela/internal/config"
	"chela/internal/testkit/check"
)

func TestAPasswordIsSavedAsItWasTyped(t *testing.T) {
	const password = `"it's 密码 #1 ${HOME}\"`
	for platform, settings := range map[string]map[string]string{
		"matrix": {"userId": "@bot:example.org"},
		"email":  {"address": "bot@example.org", "allowFrom": "ann@example.org", "imap": "imap.example.org", "smtp": "smtp.example.org"},
	} {
		h := newHome(t)
		h.apply(Plan{Bot: &Bot{Platform: platform, Settings: settings, Credentials: map[string]string{"password": password + "\r\n"}}})
		account, _ := h.load().ChannelAccount(platform, config.DefaultAccount)
		check.Equal(t, account.Credentials["password"], password, platform)
	}
}
