package setup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"chela/internal/base/proxy"
	"chela/internal/base/secret"
	"chela/internal/base/texts"
	"chela/internal/chat/channel"
	"chela/internal/chat/platforms"
	"chela/internal/config"
)

// FindPlatform returns the chat platform with an id, in any letter case. The error is a *Failure.
func FindPlatform(id string) (config.Platform, error) {
	all := platforms.ForConfig()
	p, ok := all.Find(strings.ToLower(strings.TrimSpace(id)))
	if !ok {
		return p, &Failure{Problem: fmt.Sprintf("there is no channel %q", texts.Head(id, 60)), Advice: "use " + all.Choices()}
	}
	return p, nil
}

// Bot is the default account of a chat platform, as the user gives it during set-up.
type Bot struct {
	Platform string
	// Credentials are by config key. One that is left out is taken from the config or the environment.
	Credentials map[string]string
}

// account fills in a bot's credentials, and the settings that connecting needs.
func (b Bot) account(cfg *config.Config) (config.ChannelAccount, error) {
	p, err := FindPlatform(b.Platform)
	if err != nil {
		return config.ChannelAccount{}, err
	}
	a := cfg.ChannelKeys(p.ID)
	have, on := cfg.ChannelAccount(p.ID, config.DefaultAccount)
	if on {
		a = have
	}
	a.ID, a.Credentials, a.TokenFile = config.DefaultAccount, map[string]string{}, ""
	a.DataDir = cfg.Paths.ChannelData(p.ID, a.ID)
	for _, c := range p.Credentials {
		if a.Credentials[c.Key], err = cleanSecret(cmp.Or(b.Credentials[c.Key], have.Credentials[c.Key], cfg.Env[c.Variable])); err != nil {
			return a, err
		}
	}
	if c, missing := a.MissingCredential(); missing && !c.ReceiveOnly {
		return a, &Failure{FieldKey, p.Name + " needs a " + c.Name, "give one, or set " + c.Variable}
	}
	return a, nil
}

// CheckBot tries a bot's credentials on its platform, and returns the bot's name. It neither receives nor sends a
// message. The error is a *Failure, or the context's.
func CheckBot(ctx context.Context, cfg *config.Config, bot Bot) (name string, err error) {
	account, err := bot.account(cfg)
	if err != nil {
		return "", err
	}
	return CheckAccount(ctx, cfg, account)
}

// CheckAccount is CheckBot for an account of the config.
func CheckAccount(ctx context.Context, cfg *config.Config, account config.ChannelAccount) (name string, err error) {
	client := &http.Client{Transport: &http.Transport{Proxy: cfg.ProxySettings(account).Func()}}
	defer client.CloseIdleConnections()
	limited, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	adapter, err := platforms.Factories()[account.Channel](account, client)
	refused := err != nil
	if err == nil {
		name, err = adapter.Identify(limited)
	}
	if ctx.Err() != nil || err == nil {
		return texts.Line(texts.Printable(name), 80), ctx.Err()
	}
	var secrets secret.Set
	secrets.Add(slices.AppendSeq(proxy.Secrets(account.Proxy), maps.Values(account.Credentials))...)
	failure := &Failure{Problem: secrets.Mask(err.Error())}
	if e, ok := errors.AsType[*channel.Error](err); refused || ok && e.Permanent {
		failure.Field = FieldKey
	}
	return "", failure
}

// addBot adds a bot to the draft. It saves the credentials even if the environment has them, because a channel needs a
// gateway, which may be started with another environment.
func (d draft) addBot(bot Bot) error {
	account, err := bot.account(d.cfg)
	if err != nil {
		return err
	}
	at := "channels." + account.Channel
	have, on := d.cfg.ChannelAccount(account.Channel, config.DefaultAccount)
	if own := at + ".accounts." + config.DefaultAccount; d.cfg.IsOn(own) {
		d.keys[at+".enabled"], at = true, own
	}
	if !on {
		d.keys[at+".enabled"] = true
	}
	for _, c := range account.Platform.Credentials {
		value := account.Credentials[c.Key]
		if value != "" && (bot.Credentials[c.Key] != "" || have.Credentials[c.Key] == "") {
			d.setSecret(at+"."+c.Key, c.Variable, value)
		}
		// An account that is already in the config may have had its credentials from this shell alone.
		if d.cfg.Env[c.Variable] == value {
			d.saveVariable(c.Variable)
		}
	}
	return nil
}
