package config

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"

	"chela/internal/base/proxy"
)

// DefaultAccount is the id of the account that a channel's own keys describe.
const DefaultAccount = "default"

// DefaultMediaMaxMb is the largest file that is received or sent, unless an account sets another limit.
const DefaultMediaMaxMb = 20

// Channels configures the chat platforms.
type Channels struct {
	Telegram Telegram `json:"telegram"`
	Discord  Discord  `json:"discord"`
	Slack    Slack    `json:"slack"`
}

// Telegram configures Telegram's bots.
type Telegram struct {
	TelegramAccount
	Accounts       map[string]TelegramAccount `json:"accounts" keys:"lower" doc:"Further bots, by id. Each has the channel's keys, and inherits all but the token."`
	DefaultAccount string                     `json:"defaultAccount" access:"false" doc:"The account that sends when none is named."`
}

// TelegramAccount is one Telegram bot.
type TelegramAccount struct {
	BotToken  string `json:"botToken" secret:"true" doc:"The bot's token; TELEGRAM_BOT_TOKEN if unset."`
	TokenFile string `json:"tokenFile" path:"true" doc:"A file that holds the token."`
	ChannelSettings
	Groups map[string]TelegramGroup `json:"groups" doc:"Groups by chat id, or * for all. With any listed, others are ignored."`
}

// TelegramGroup is a group and its topics.
type TelegramGroup struct {
	Room
	Topics map[string]Room `json:"topics" doc:"The same keys for one topic."`
}

// Discord configures Discord's bots.
type Discord struct {
	DiscordAccount
	Accounts       map[string]DiscordAccount `json:"accounts" keys:"lower" doc:"Further bots, by id. Each has the channel's keys, and inherits all but the token."`
	DefaultAccount string                    `json:"defaultAccount" access:"false" doc:"The account that sends when none is named."`
}

// DiscordAccount is one Discord bot.
type DiscordAccount struct {
	Token string `json:"token" secret:"true" doc:"The bot's token; DISCORD_BOT_TOKEN if unset."`
	ChannelSettings
	DM     OlderDM                 `json:"dm"`
	Guilds map[string]DiscordGuild `json:"guilds" doc:"The servers in which the bot answers, by id, or * for all."`
}

// DiscordGuild is a server and its channels.
type DiscordGuild struct {
	Room
	Channels map[string]Room `json:"channels" doc:"The same keys for one channel. With any listed, others are ignored."`
}

// Slack configures Slack's apps.
type Slack struct {
	SlackAccount
	Accounts       map[string]SlackAccount `json:"accounts" keys:"lower" doc:"Further apps, by id. Each has the channel's keys, and inherits all but the tokens."`
	DefaultAccount string                  `json:"defaultAccount" access:"false" doc:"The account that sends when none is named."`
}

// SlackAccount is one Slack app.
type SlackAccount struct {
	BotToken string `json:"botToken" secret:"true" doc:"The bot token (xoxb-); SLACK_BOT_TOKEN if unset."`
	AppToken string `json:"appToken" secret:"true" doc:"The app-level token (xapp-); SLACK_APP_TOKEN if unset."`
	Mode     string `json:"mode" enum:"socket" lacks:"http,relay" access:"false" doc:"How events arrive."`
	ChannelSettings
	DM       OlderDM         `json:"dm"`
	Channels map[string]Room `json:"channels" doc:"The channels in which the app answers, by id, or * for all."`
}

// OlderDM is the older spelling of dmPolicy and allowFrom.
type OlderDM struct {
	Enabled   *bool    `json:"enabled" doc:"false is dmPolicy: disabled."`
	Policy    string   `json:"policy" enum:"pairing,allowlist,open,disabled" doc:"The same as dmPolicy."`
	AllowFrom []string `json:"allowFrom" doc:"The same as allowFrom."`
}

// ChannelSettings are the keys that every platform has. Their defaults are in ChannelAccounts, since
// an account has to be able to tell a key that it left out.
type ChannelSettings struct {
	Enabled        *bool           `json:"enabled" doc:"Whether it is connected; yes once it has a token in the config."`
	APIRoot        string          `json:"apiRoot" doc:"The platform's address, for a relay or a test server."`
	Proxy          string          `json:"proxy" doc:"An http, https or socks5 proxy for all of the account's requests, in place of HTTPS_PROXY."`
	DMPolicy       string          `json:"dmPolicy" enum:"pairing,allowlist,open,disabled" doc:"Who may write directly; pairing if unset. open needs * in allowFrom."`
	AllowFrom      []string        `json:"allowFrom" doc:"The ids of those who may write directly."`
	GroupPolicy    string          `json:"groupPolicy" enum:"allowlist,open,disabled" doc:"Which groups are answered; allowlist if unset."`
	GroupAllowFrom []string        `json:"groupAllowFrom" doc:"Who is heard in groups; on Telegram, allowFrom if unset."`
	RequireMention *bool           `json:"requireMention" doc:"In groups, answer only when addressed; yes if unset."`
	AllowBots      *bool           `json:"allowBots" doc:"Hear other bots; no if unset."`
	HistoryLimit   *int            `json:"historyLimit" min:"0" max:"1000" access:"false" doc:"Unanswered group messages kept as context; messages.groupChat.historyLimit if unset."`
	TextChunkLimit int             `json:"textChunkLimit" min:"100" access:"false" doc:"Longest message, if less than the platform allows."`
	MediaMaxMb     float64         `json:"mediaMaxMb" min:"0" max:"2000" access:"false" doc:"Largest file that is received or sent; 20 if unset."`
	ReplyToMode    string          `json:"replyToMode" enum:"off,first,all" formerly:"batched=first" access:"false" doc:"Whether a reply quotes its message even with no reply tag; off if unset."`
	Streaming      Streaming       `json:"streaming" alias:"streamMode" access:"false"`
	ResponsePrefix string          `json:"responsePrefix" access:"false" doc:"Text in front of every reply."`
	Commands       ChannelCommands `json:"commands" access:"false"`
}

// ChannelCommands configures the command menu of one account.
type ChannelCommands struct {
	Native string `json:"native" enum:"auto,true,false" doc:"In place of commands.native."`
}

// Streaming says what a chat sees while a reply is being written.
type Streaming struct {
	Mode string `json:"mode" short:"true" enum:"off,partial,progress" formerly:"block=progress,true=partial,false=off" doc:"partial (if unset) edits a preview; progress also sends what the model says between tool calls."`
}

// Room holds the settings of a group, a server, a channel or a topic.
type Room struct {
	Enabled        *bool      `json:"enabled" alias:"allow" doc:"false ignores it."`
	GroupPolicy    string     `json:"groupPolicy" enum:"allowlist,open,disabled" doc:"In place of the channel's."`
	RequireMention *bool      `json:"requireMention" doc:"In place of the channel's."`
	AllowFrom      []string   `json:"allowFrom" alias:"users" doc:"Who is heard here."`
	Roles          []string   `json:"roles" doc:"The Discord roles that are heard here."`
	SystemPrompt   string     `json:"systemPrompt" access:"false" doc:"Added to the prompt here."`
	Tools          RoomPolicy `json:"tools"`
}

// RoomPolicy narrows the tools in one room.
type RoomPolicy struct {
	Allow []string `json:"allow" doc:"Only these tools."`
	Deny  []string `json:"deny" doc:"Not these tools."`
}

// Place is a room and the rooms inside it: a group's topics, or a server's channels.
type Place struct {
	Room
	Inner map[string]Room
}

// Over returns the room's settings, with outer's for those that it leaves out.
func (r Room) Over(outer Room) Room {
	deny := slices.Concat(outer.Tools.Deny, r.Tools.Deny)
	inherit(reflect.ValueOf(&r).Elem(), reflect.ValueOf(outer))
	r.Tools.Deny = deny
	return r
}

// ChannelAccount is one connected account, with what it inherits and the defaults filled in.
type ChannelAccount struct {
	Channel, ID string
	Default     bool
	// Token is empty if the config names none, or only TokenFile.
	Token, TokenFile, AppToken string
	ChannelSettings
	Places map[string]Place
}

// Name is the account as people read it.
func (a ChannelAccount) Name() string {
	if a.ID == DefaultAccount {
		return a.Channel
	}
	return a.Channel + "/" + a.ID
}

// ProxySettings returns the proxy for an account's requests: its own, or else that of the environment.
func (c *Config) ProxySettings(account ChannelAccount) proxy.Settings {
	if strings.TrimSpace(account.Proxy) != "" {
		return proxy.Settings{Always: account.Proxy}
	}
	return proxy.FromEnv(c.Env.Get)
}

// ProxyPasswords returns the passwords in the channels' proxy addresses, also of accounts that are switched off.
func (c Channels) ProxyPasswords() []string {
	return slices.Concat(proxyPasswords(c.Telegram.TelegramAccount, c.Telegram.Accounts),
		proxyPasswords(c.Discord.DiscordAccount, c.Discord.Accounts), proxyPasswords(c.Slack.SlackAccount, c.Slack.Accounts))
}

func proxyPasswords[A interface{ account() ChannelAccount }](top A, named map[string]A) []string {
	passwords := proxy.Secrets(top.account().Proxy)
	for _, one := range named {
		passwords = append(passwords, proxy.Secrets(one.account().Proxy)...)
	}
	return passwords
}

// ChannelAccounts lists the accounts that are switched on. A token in the environment alone switches
// none on, since it may be meant for another program.
func (c *Config) ChannelAccounts() []ChannelAccount {
	t, d, s := c.Channels.Telegram, c.Channels.Discord, c.Channels.Slack
	return slices.Concat(
		accountsOf(c, "telegram", t.TelegramAccount, t.Accounts, t.DefaultAccount),
		accountsOf(c, "discord", d.DiscordAccount, d.Accounts, d.DefaultAccount),
		accountsOf(c, "slack", s.SlackAccount, s.Accounts, s.DefaultAccount))
}

// ChannelAccount finds an account that is switched on. With no id it is the channel's default one.
func (c *Config) ChannelAccount(channel, id string) (ChannelAccount, bool) {
	for _, a := range c.ChannelAccounts() {
		if strings.EqualFold(a.Channel, channel) && (strings.EqualFold(a.ID, id) || id == "" && a.Default) {
			return a, true
		}
	}
	return ChannelAccount{}, false
}

func accountsOf[A interface{ account() ChannelAccount }](c *Config, channel string, top A, named map[string]A, preferred string) (all []ChannelAccount) {
	if reflect.ValueOf(top).IsZero() && len(named) == 0 {
		return nil
	}
	shared, byID := top.account(), map[string]ChannelAccount{}
	if shared.Enabled != nil && !*shared.Enabled {
		return nil
	}
	own := shared
	own.Token = cmp.Or(own.Token, c.Env[strings.ToUpper(channel)+"_BOT_TOKEN"])
	own.AppToken = cmp.Or(own.AppToken, c.Env[strings.ToUpper(channel)+"_APP_TOKEN"])
	if shared.TokenFile != "" {
		own.Token = shared.Token
	}
	if own.Token != "" || own.TokenFile != "" || len(named) == 0 {
		byID[DefaultAccount] = own
	}
	shared.Token, shared.TokenFile, shared.AppToken = "", "", ""
	for id, one := range named {
		a, parent := one.account(), shared
		if id == DefaultAccount && a.TokenFile == "" {
			parent = own
		}
		inherit(reflect.ValueOf(&a).Elem(), reflect.ValueOf(parent))
		byID[id] = a
	}

	for _, id := range slices.Sorted(maps.Keys(byID)) {
		if a := byID[id]; a.Enabled == nil || *a.Enabled {
			a.Channel, a.ID = channel, id
			inherit(reflect.ValueOf(&a.ChannelSettings).Elem(), reflect.ValueOf(c.channelDefaults()))
			all = append(all, a)
		}
	}
	if len(all) > 0 {
		is := func(id string) int {
			return slices.IndexFunc(all, func(a ChannelAccount) bool { return strings.EqualFold(a.ID, id) })
		}
		chosen := is(preferred)
		if chosen < 0 {
			chosen = max(is(DefaultAccount), 0)
		}
		all[chosen].Default = true
	}
	return all
}

func (c *Config) channelDefaults() ChannelSettings {
	return ChannelSettings{
		DMPolicy: "pairing", GroupPolicy: "allowlist", RequireMention: new(true), AllowBots: new(false),
		HistoryLimit: &c.Messages.GroupChat.HistoryLimit, MediaMaxMb: DefaultMediaMaxMb, ReplyToMode: "off",
		Streaming: Streaming{Mode: "partial"}, ResponsePrefix: c.Messages.ResponsePrefix, Commands: ChannelCommands{Native: c.Commands.Native},
	}
}

// inherit gives the fields of the struct into that are zero the values that they have in from.
func inherit(into, from reflect.Value) {
	for i := range into.NumField() {
		if field := into.Field(i); field.Kind() == reflect.Struct {
			inherit(field, from.Field(i))
		} else if field.IsZero() {
			field.Set(from.Field(i))
		}
	}
}

func (t TelegramAccount) account() ChannelAccount {
	return ChannelAccount{Token: t.BotToken, TokenFile: t.TokenFile, ChannelSettings: t.ChannelSettings,
		Places: placesOf(t.Groups, func(g TelegramGroup) Place { return Place{g.Room, g.Topics} })}
}

func (d DiscordAccount) account() ChannelAccount {
	return ChannelAccount{Token: d.Token, ChannelSettings: d.DM.into(d.ChannelSettings),
		Places: placesOf(d.Guilds, func(g DiscordGuild) Place { return Place{g.Room, g.Channels} })}
}

func (s SlackAccount) account() ChannelAccount {
	return ChannelAccount{Token: s.BotToken, AppToken: s.AppToken, ChannelSettings: s.DM.into(s.ChannelSettings),
		Places: placesOf(s.Channels, func(r Room) Place { return Place{Room: r} })}
}

func placesOf[T any](rooms map[string]T, convert func(T) Place) map[string]Place {
	if rooms == nil {
		return nil
	}
	places := make(map[string]Place, len(rooms))
	for id, room := range rooms {
		places[id] = convert(room)
	}
	return places
}

func (o OlderDM) into(s ChannelSettings) ChannelSettings {
	if s.DMPolicy = cmp.Or(s.DMPolicy, o.Policy); o.Enabled != nil && !*o.Enabled {
		s.DMPolicy = "disabled"
	}
	if s.AllowFrom == nil {
		s.AllowFrom = o.AllowFrom
	}
	return s
}
