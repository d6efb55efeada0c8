package setup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"

	"chela/internal/base/proxy"
	"chela/internal/base/secret"
	"chela/internal/base/texts"
	"chela/internal/chat/channel"
	"chela/internal/chat/channelplugin"
	"chela/internal/chat/platforms"
	"chela/internal/config"
	"chela/internal/engine/plugin"
)

// FindPlatform returns the chat platform with an id, in any letter case. The error is a *Failure.
func FindPlatform(cfg *config.Config, id string) (config.Platform, error) {
	all := cfg.Platforms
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
	// Settings are the answers to the platform's questions and any further keys of the account, as `chela config set` takes them.
	Settings map[string]string
}

// keyPrefix is where the config has the keys of a platform's default account.
func keyPrefix(cfg *config.Config, platform string) string {
	if own := "channels." + platform + ".accounts." + config.DefaultAccount; cfg.IsOn(own) {
		return own + "."
	}
	return "channels." + platform + "."
}

// written returns what the config says for a key of the bot's account.
func (b Bot) written(cfg *config.Config, key string) string {
	return cmp.Or(cfg.Written(keyPrefix(cfg, b.Platform)+key), cfg.Written("channels."+b.Platform+"."+key))
}

// Answers returns the bot's settings. A question that they leave open gets its answer from the config, or else its default.
func (b Bot) Answers(cfg *config.Config) map[string]string {
	answers := map[string]string{}
	maps.Copy(answers, b.Settings)
	p, _ := cfg.Platforms.Find(b.Platform)
	for _, q := range p.Questions {
		if q.Unless.Holds(answers) {
			continue
		} else if len(q.Choices) > 0 {
			q.Default = cmp.Or(q.Default, q.Choices[0].Value)
		}
		answers[q.Key] = cmp.Or(answers[q.Key], b.written(cfg, q.Key), q.Default)
	}
	return answers
}

// preview returns the config as it would be with the bot's settings, and the values of the keys that change.
func (b Bot) preview(cfg *config.Config, p config.Platform) (*config.Config, map[string]any, error) {
	answers, changes := b.Answers(cfg), map[string]string{}
	for _, q := range p.Questions {
		if answers[q.Key] == "" && !q.Optional && !q.Unless.Holds(answers) {
			return nil, nil, &Failure{Problem: fmt.Sprintf("%s needs the setting %s (%s)", p.Name, q.Key, q.Prompt), Advice: "give it with --channel-set " + q.Key + "=VALUE"}
		}
	}
	for key, answer := range answers {
		if answer != "" && answer != b.written(cfg, key) {
			changes[keyPrefix(cfg, p.ID)+key] = answer
		}
	}
	preview, values, err := cfg.Preview(changes)
	if err != nil {
		return nil, nil, &Failure{Problem: err.Error()}
	}
	return preview, values, nil
}

// account fills in a bot's credentials, and the settings that connecting needs. values are the settings to be saved.
func (b Bot) account(cfg *config.Config) (a config.ChannelAccount, values map[string]any, err error) {
	p, err := FindPlatform(cfg, b.Platform)
	if err != nil {
		return a, nil, err
	}
	b.Platform = p.ID
	if cfg, values, err = b.preview(cfg, p); err != nil {
		return a, nil, err
	}
	a = cfg.ChannelKeys(p.ID)
	have, on := cfg.ChannelAccount(p.ID, config.DefaultAccount)
	if on {
		a = have
	}
	a.ID, a.Credentials, a.TokenFile = config.DefaultAccount, map[string]string{}, ""
	a.DataDir = cfg.Paths.ChannelData(p.ID, a.ID)
	for _, c := range p.Credentials {
		value := cmp.Or(b.Credentials[c.Key], have.Credentials[c.Key], cfg.Env[c.Variable])
		if c.Verbatim {
			a.Credentials[c.Key] = strings.TrimSpace(value)
		} else if a.Credentials[c.Key], err = cleanSecret(value); err != nil {
			return a, nil, err
		}
	}
	if c, missing := a.MissingCredential(); missing && !c.ReceiveOnly {
		return a, nil, &Failure{FieldKey, p.Name + " needs a " + c.Name, "give one, or set " + c.Variable}
	}
	return a, values, nil
}

// ValidateBot checks that a bot is complete and that the config takes its settings, without using the network. The error is a *Failure.
func ValidateBot(cfg *config.Config, bot Bot) error {
	_, _, err := bot.account(cfg)
	return err
}

// CheckBot tries a bot's credentials on its platform, and returns the bot's name. It neither receives nor sends a
// message. An account that is linked to a phone has no credentials to try. The error is a *Failure, the context's, or
// channelplugin.ErrBusy.
func CheckBot(ctx context.Context, cfg *config.Config, bot Bot) (name string, err error) {
	account, _, err := bot.account(cfg)
	if err != nil || account.Platform.LinkHelp != "" {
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
	secrets, factory := &secret.Set{}, platforms.Factories()[account.Channel]
	secrets.Add(slices.AppendSeq(slices.Concat(cfg.Secrets, proxy.Secrets(account.Proxy)), maps.Values(account.Credentials))...)
	if account.Platform.Plugin != "" {
		factory = plugin.ChannelFactory(func() *config.Config { return cfg }, secrets)
	}
	adapter, err := factory(account, client)
	refused := err != nil
	if err == nil {
		name, err = adapter.Identify(limited)
		if closer, ok := adapter.(io.Closer); ok {
			err = cmp.Or(err, closer.Close())
		}
	}
	switch {
	case ctx.Err() != nil || err == nil:
		return texts.Line(texts.Printable(name), 80), ctx.Err()
	case errors.Is(err, channelplugin.ErrBusy):
		return "", err
	}
	failure := &Failure{Problem: secrets.Mask(err.Error())}
	if e, ok := errors.AsType[*channel.Error](err); refused || ok && e.Permanent {
		failure.Field = FieldKey
	}
	return "", failure
}

// addBot adds a bot to the draft. It saves the credentials even if the environment has them, because a channel needs a
// gateway, which may be started with another environment.
func (d draft) addBot(bot Bot) error {
	account, values, err := bot.account(d.cfg)
	if err != nil {
		return err
	}
	maps.Copy(d.keys, values)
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

// LoginCommand is the command that links an account to a phone.
func LoginCommand(channel, account string) string {
	if account != config.DefaultAccount {
		channel += " --account " + account
	}
	return "chela channels login " + channel
}
