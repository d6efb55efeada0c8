package telegram

import (
	_ "embed"

	"chela/internal/chat/channel"
	"chela/internal/config"
)

var (
	//go:embed openclaw.txt
	openclawKeys string
	//go:embed restrictions.txt
	openclawRestrictions string
)

// Platform describes Telegram to the rest of chela.
func Platform() channel.Platform {
	return channel.Platform{New: New, Platform: config.Platform{
		ID: "telegram", Name: "Telegram", Aliases: []string{"tg"},
		Settings:    settings{},
		AccountsDoc: "Further bots, by id. Each has the channel's keys, and inherits all but the token.",
		Credentials: []config.Credential{
			config.BotToken("botToken", "TELEGRAM_BOT_TOKEN", "Write /newbot to https://t.me/BotFather, which answers with a token."),
		},
		Traits:       config.Traits{OpenInvites: true, Topics: true, DirectChatIsUser: true, CommandMenu: true},
		OpenClawKeys: openclawKeys, OpenClawRestrictions: openclawRestrictions,
	}}
}

// settings are the config keys of one bot.
type settings struct {
	BotToken  string `json:"botToken" secret:"true" doc:"The bot's token; TELEGRAM_BOT_TOKEN if unset."`
	TokenFile string `json:"tokenFile" path:"true" doc:"A file that holds the token."`
	config.ChannelSettings
	Groups map[string]groupSettings `json:"groups" doc:"Groups by chat id, or * for all. With any listed, others are ignored."`
}

type groupSettings struct {
	config.Room
	Topics map[string]config.Room `json:"topics" doc:"The same keys for one topic."`
}

// Account implements config.AccountSettings.
func (s settings) Account() config.ChannelAccount {
	return config.ChannelAccount{
		Credentials: map[string]string{"botToken": s.BotToken}, TokenFile: s.TokenFile, ChannelSettings: s.ChannelSettings,
		Places: config.PlacesOf(s.Groups, func(g groupSettings) config.Place { return config.Place{Room: g.Room, Inner: g.Topics} }),
	}
}
