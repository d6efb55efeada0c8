package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/spf13/pflag"

	"chela/internal/api/client"
	"chela/internal/api/discovery"
	"chela/internal/api/protocol"
	"chela/internal/base/nethost"
	"chela/internal/config"
)

var errNoGateway = errors.New("no gateway is running; start one with `chela gateway run`")

// target holds the flags that say which chela does a command's work.
type target struct {
	local      bool
	url, token string
}

func (t *target) register(flags *pflag.FlagSet) {
	flags.BoolVar(&t.local, "local", false, "work in this process, even if a gateway is running")
	t.registerGateway(flags)
}

func (t *target) registerGateway(flags *pflag.FlagSet) {
	flags.StringVar(&t.url, "url", "", "use the gateway at this ws:// or wss:// address")
	flags.StringVar(&t.token, "token", "", "the gateway's token or password")
}

// dialGateway connects to the target's gateway. It returns errNoGateway if none is running or configured.
func (sys *System) dialGateway(ctx context.Context, cfg *config.Config, to target) (*client.Client, error) {
	if !to.remote(cfg) {
		return client.Dial(ctx, func() (client.Target, error) { return to.localTarget(cfg) })
	}
	address, err := gatewayURL(cmp.Or(to.url, envURL(cfg), cfg.Gateway.Remote.URL))
	if err != nil {
		return nil, err
	}
	if address.Scheme == "ws" && to.remoteTarget(address, cfg).Fingerprint != "" {
		return nil, usageError("gateway.remote.tlsFingerprint needs a wss:// address in gateway.remote.url")
	}
	if address.Scheme == "ws" && !nethost.IsLoopback(address.Hostname()) {
		fmt.Fprintf(sys.Stderr, "warning: %s is not encrypted; outside a private network use wss:// or an SSH tunnel\n", address)
	}
	return client.Dial(ctx, func() (client.Target, error) { return to.remoteTarget(address, cfg), nil })
}

func envURL(cfg *config.Config) string {
	return cmp.Or(cfg.Env["CHELA_GATEWAY_URL"], cfg.Env["OPENCLAW_GATEWAY_URL"])
}

// remote reports whether a flag, a variable or the config names the gateway by its address. Commands then never fall back
// to this process.
func (t target) remote(cfg *config.Config) bool {
	return !t.local && (t.url != "" || envURL(cfg) != "" || cfg.Gateway.Mode == "remote")
}

func (t target) localTarget(cfg *config.Config) (client.Target, error) {
	info, err := discovery.Find(cfg.Paths.State)
	if info == nil {
		return client.Target{}, cmp.Or(err, errNoGateway)
	}
	return client.Target{URL: info.URL, Auth: protocol.Auth{Token: cmp.Or(t.token, info.Key)}, Certificate: info.Certificate}, nil
}

// remoteTarget chooses the credentials for an address. A stored token or password is sent only to the address that it is
// stored with.
func (t target) remoteTarget(address *url.URL, cfg *config.Config) client.Target {
	is := func(other string) bool {
		u, err := gatewayURL(other)
		return err == nil && *u == *address
	}
	to, remote := client.Target{URL: address.String()}, cfg.Gateway.Remote
	inConfig := protocol.Auth{Token: remote.Token, Password: remote.Password}
	inEnv := protocol.Auth{
		Token:    strings.TrimSpace(cmp.Or(cfg.Env["CHELA_GATEWAY_TOKEN"], cfg.Env["OPENCLAW_GATEWAY_TOKEN"])),
		Password: strings.TrimSpace(cmp.Or(cfg.Env["CHELA_GATEWAY_PASSWORD"], cfg.Env["OPENCLAW_GATEWAY_PASSWORD"])),
	}
	switch {
	case t.token != "":
		to.Auth.Token = t.token
	case is(envURL(cfg)) && inEnv != protocol.Auth{}:
		to.Auth = inEnv
	case is(remote.URL):
		to.Auth = cmp.Or(inConfig, inEnv)
	}
	if is(remote.URL) {
		to.Fingerprint = remote.TLSFingerprint
	}
	if own, err := t.localTarget(cfg); err == nil && is(own.URL) && to.Fingerprint == "" {
		to.Auth, to.Certificate = cmp.Or(to.Auth, own.Auth), own.Certificate
	}
	return to
}

// gatewayURL checks an address, and normalises it so that two addresses can be compared.
func gatewayURL(text string) (*url.URL, error) {
	if text == "" {
		return nil, usageError("gateway.mode is remote, but gateway.remote.url is not set; set it, or pass --url or --local")
	}
	u, err := url.Parse(strings.TrimSpace(text))
	if err == nil {
		u.Scheme = map[string]string{"ws": "ws", "http": "ws", "wss": "wss", "https": "wss"}[u.Scheme]
	}
	if err != nil || u.Scheme == "" || u.Hostname() == "" || u.User != nil || u.RawQuery != "" {
		return nil, usageError("the gateway's address must look like ws://127.0.0.1:18789 or wss://host/path, with the token given apart from it")
	}
	return &url.URL{Scheme: u.Scheme, Host: strings.ToLower(u.Host), Path: strings.TrimSuffix(u.Path, "/")}, nil
}

// loadConfigForGateway is loadConfig for the commands that query a gateway. A gateway keeps running when its config file
// breaks, and these commands are needed most then, so they go on with an empty config if there is a gateway.
func (sys *System) loadConfigForGateway(to target) (*config.Config, error) {
	cfg, err := sys.loadConfig()
	if err == nil {
		return cfg, nil
	}
	paths, pathsErr := config.FindPaths(sys.Env)
	if pathsErr != nil {
		return nil, err
	}
	bare := &config.Config{Paths: paths, Env: sys.Env}
	if running, _ := discovery.Find(paths.State); running == nil && !to.remote(bare) {
		return nil, err
	}
	return bare, nil
}

// address is the ws:// or wss:// address of the gateway that t names.
func (t target) address(cfg *config.Config) (string, error) {
	if !t.remote(cfg) {
		own, err := t.localTarget(cfg)
		return own.URL, err
	}
	address, err := gatewayURL(cmp.Or(t.url, envURL(cfg), cfg.Gateway.Remote.URL))
	if err != nil {
		return "", err
	}
	return address.String(), nil
}

// requireGateway connects for a command that only a gateway can answer.
func (sys *System) requireGateway(ctx context.Context, to target) (*client.Client, error) {
	cfg, err := sys.loadConfigForGateway(to)
	if err != nil {
		return nil, err
	}
	return sys.dialGateway(ctx, cfg, to)
}
