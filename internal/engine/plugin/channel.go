package plugin

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strings"

	"chela/internal/base/secret"
	"chela/internal/chat/channel"
	"chela/internal/chat/channelplugin"
	"chela/internal/config"
)

// ErrNotInstalled means that the plugin of a platform that chela describes itself is not on this machine.
var ErrNotInstalled = errors.New("is not installed")

// NewChannel makes the adapter for an account of a platform that a plugin supplies. current returns the config in force.
func NewChannel(current func() *config.Config, secrets *secret.Set, account config.ChannelAccount) *channelplugin.Adapter {
	return channelplugin.New(account, func() (channelplugin.Program, error) {
		cfg := current()
		p, err := ForChannel(cfg, account.Platform)
		if err != nil {
			return channelplugin.Program{}, err
		}
		return p.program(cfg, secrets, proxyVariables(account)), nil
	})
}

// ChannelFactory is NewChannel as a channel.Factory. The program makes its own requests, so the client is not used.
func ChannelFactory(current func() *config.Config, secrets *secret.Set) channel.Factory {
	return func(account config.ChannelAccount, _ *http.Client) (channel.Adapter, error) {
		return NewChannel(current, secrets, account), nil
	}
}

// proxyVariables gives a program the account's own proxy in the form that most HTTP libraries read.
func proxyVariables(account config.ChannelAccount) config.Env {
	address := strings.TrimSpace(account.Proxy)
	if address == "" {
		return nil
	}
	env := config.Env{"HTTP_PROXY": address, "HTTPS_PROXY": address, "ALL_PROXY": address, "NO_PROXY": ""}
	for name, value := range maps.Clone(env) {
		env[strings.ToLower(name)] = value
	}
	return env
}

// ForChannel returns the plugin that supplies a platform, or says why there is none. It never looks in a workspace.
func ForChannel(cfg *config.Config, platform config.Platform) (Plugin, error) {
	for _, p := range Find(cfg, "") {
		switch {
		case p.Name != platform.Plugin:
		case p.Off != "":
			return p, fmt.Errorf("the plugin %s is off: %s", p.Name, p.Off)
		case p.Channel == nil || p.Channel.ID != platform.ID:
			return p, fmt.Errorf("the plugin in %s has no channel %s; remove it or give it another name", p.Dir, platform.ID)
		default:
			return p, nil
		}
	}
	return Plugin{}, fmt.Errorf("the plugin %s %w; `chela plugins install %[1]s` installs it", platform.Plugin, ErrNotInstalled)
}
