package setup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"chela/internal/base/proxy"
	"chela/internal/base/secret"
	"chela/internal/base/texts"
	"chela/internal/chat/channel"
	"chela/internal/chat/discord"
	"chela/internal/chat/slack"
	"chela/internal/chat/telegram"
	"chela/internal/config"
)

// Platform is a chat app that chela can be a bot on.
type Platform struct {
	ID, Name string
	// TokenFrom says where a token comes from. AppTokenFrom is empty unless a second one is needed.
	TokenFrom, AppTokenFrom string

	Factory  channel.Factory
	tokenKey string
	settings func(config.Channels) config.ChannelSettings
}

// Platforms lists the chat apps.
func Platforms() []Platform {
	return []Platform{{
		ID: "telegram", Name: "Telegram", Factory: telegram.New, tokenKey: "botToken",
		TokenFrom: "Write /newbot to https://t.me/BotFather, which answers with a token.",
		settings:  func(c config.Channels) config.ChannelSettings { return c.Telegram.ChannelSettings },
	}, {
		ID: "discord", Name: "Discord", Factory: discord.New, tokenKey: "token",
		TokenFrom: "Make an application at https://discord.com/developers/applications. On its Bot page, switch on\n" +
			"Message Content Intent and choose Reset Token. Then add the bot to a server of yours (docs/discord.md).",
		settings: func(c config.Channels) config.ChannelSettings { return c.Discord.ChannelSettings },
	}, {
		ID: "slack", Name: "Slack", Factory: slack.New, tokenKey: "botToken",
		TokenFrom: "Make an app at https://api.slack.com/apps from the manifest in docs/slack.md, and install it.\n" +
			"Its bot token (xoxb-) is under OAuth & Permissions.",
		AppTokenFrom: "Under Basic Information, make an app-level token (xapp-) with the scope connections:write.",
		settings:     func(c config.Channels) config.ChannelSettings { return c.Slack.ChannelSettings },
	}}
}

// FindPlatform returns the chat app with an id. The error is a *Failure.
func FindPlatform(id string) (Platform, error) {
	for _, p := range Platforms() {
		if strings.EqualFold(p.ID, strings.TrimSpace(id)) {
			return p, nil
		}
	}
	return Platform{}, &Failure{Problem: fmt.Sprintf("there is no channel %q", texts.Head(id, 60)), Advice: "use telegram, discord or slack"}
}

func (p Platform) variable(kind string) string { return strings.ToUpper(p.ID) + "_" + kind + "_TOKEN" }

// Bot is an account on a chat app. A token that is empty is taken from the config or the environment.
type Bot struct {
	Platform, Token, AppToken string
}

// account fills in a bot's tokens, address and proxy.
func (b Bot) account(cfg *config.Config) (p Platform, a config.ChannelAccount, err error) {
	if p, err = FindPlatform(b.Platform); err != nil {
		return p, a, err
	}
	have, _ := cfg.ChannelAccount(p.ID, config.DefaultAccount)
	a = config.ChannelAccount{Channel: p.ID, ID: config.DefaultAccount}
	shared := p.settings(cfg.Channels)
	a.APIRoot, a.Proxy = cmp.Or(have.APIRoot, shared.APIRoot), cmp.Or(have.Proxy, shared.Proxy)
	if a.Token, err = tidySecret(cmp.Or(b.Token, have.Token, cfg.Env[p.variable("BOT")])); err == nil && p.AppTokenFrom != "" {
		a.AppToken, err = tidySecret(cmp.Or(b.AppToken, have.AppToken, cfg.Env[p.variable("APP")]))
	}
	if err == nil && a.Token == "" {
		err = &Failure{FieldKey, p.Name + " needs a token", "give one, or set " + p.variable("BOT")}
	}
	return p, a, err
}

// CheckBot asks the platform whose tokens these are, and returns the bot's name. It receives and
// sends no message. The error is a *Failure, or the context's.
func CheckBot(ctx context.Context, cfg *config.Config, bot Bot) (name string, err error) {
	_, account, err := bot.account(cfg)
	if err != nil {
		return "", err
	}
	return CheckAccount(ctx, cfg, account)
}

// CheckAccount is CheckBot for an account of the config.
func CheckAccount(ctx context.Context, cfg *config.Config, account config.ChannelAccount) (name string, err error) {
	p, err := FindPlatform(account.Channel)
	if err != nil {
		return "", err
	}
	client := &http.Client{Transport: &http.Transport{Proxy: cfg.ProxySettings(account).Func()}}
	defer client.CloseIdleConnections()
	limited, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	adapter, err := p.Factory(account, client)
	refused := err != nil
	if err == nil {
		name, err = adapter.Identify(limited)
	}
	if ctx.Err() != nil || err == nil {
		return texts.Line(texts.Printable(name), 80), ctx.Err()
	}
	var secrets secret.Set
	secrets.Add(append(proxy.Secrets(account.Proxy), account.Token, account.AppToken)...)
	failure := &Failure{Problem: secrets.Mask(err.Error())}
	if e, ok := errors.AsType[*channel.Error](err); refused || ok && e.Permanent {
		failure.Field = FieldKey
	}
	return "", failure
}

// bot saves the tokens even if the environment has them: a channel needs a gateway, which may well
// be started from elsewhere.
func (d draft) bot(bot Bot) error {
	p, account, err := bot.account(d.cfg)
	if err != nil {
		return err
	}
	at := "channels." + p.ID
	have, on := d.cfg.ChannelAccount(p.ID, config.DefaultAccount)
	if own := at + ".accounts." + config.DefaultAccount; d.cfg.IsOn(own) {
		d.keys[at+".enabled"], at = true, own
	}
	if !on {
		d.keys[at+".enabled"] = true
	}
	if bot.Token != "" || have.Token == "" {
		d.secret(at+"."+p.tokenKey, p.variable("BOT"), account.Token)
	}
	if account.AppToken != "" && (bot.AppToken != "" || have.AppToken == "") {
		d.secret(at+".appToken", p.variable("APP"), account.AppToken)
	}
	// An account that is already in the config may have its tokens from this shell alone.
	for name, token := range map[string]string{p.variable("BOT"): account.Token, p.variable("APP"): account.AppToken} {
		if d.cfg.Env[name] == token {
			d.keep(name)
		}
	}
	return nil
}
