// Package tailscale publishes a local port with `tailscale serve` or `tailscale funnel`.
//
// The program runs in the foreground, where Tailscale keeps the route only for as long as it lives. So the route ends with
// the gateway, even after kill -9, and the user's other routes are never touched.
package tailscale

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"runtime"
	"strings"
	"sync/atomic"
	"time"

	"chela/internal/api/protocol"
	"chela/internal/base/clock"
	"chela/internal/base/texts"
	"chela/internal/config"
	"chela/internal/host/child"
)

const (
	macApp        = "/Applications/Tailscale.app/Contents/MacOS/Tailscale"
	statusTimeout = 10 * time.Second
	longestRetry  = 30 * time.Second
	maxOutput     = 1 << 20
)

// Route is the gateway's address in Tailscale. It is safe for concurrent use.
type Route struct {
	cfg    *config.Config
	status atomic.Pointer[protocol.Tailscale]
}

// New returns the route that cfg asks for. Run publishes it.
func New(cfg *config.Config) *Route {
	r := &Route{cfg: cfg}
	r.set("", protocol.Pending)
	return r
}

// Status says where the gateway is published, or why it is not.
func (r *Route) Status() *protocol.Tailscale { return r.status.Load() }

func (r *Route) set(url, problem string) {
	r.status.Store(&protocol.Tailscale{Mode: r.cfg.Gateway.Tailscale.Mode, URL: url, Problem: problem})
}

// Run publishes target, an http:// address on this machine, until ctx ends. It keeps trying, at first after the given
// delay, because Tailscale may start after the gateway or be restarted.
func (r *Route) Run(ctx context.Context, target string, delay time.Duration, log *slog.Logger) {
	logged := ""
	for wait := delay; ; wait = min(2*wait, longestRetry) {
		err := r.publish(ctx, target, log)
		if ctx.Err() != nil {
			return
		}
		if r.Status().URL != "" {
			wait, logged = delay, ""
		}
		if r.set("", err.Error()); err.Error() != logged {
			logged = err.Error()
			log.Warn("the gateway is not published through Tailscale", "problem", logged)
		}
		if !clock.Sleep(ctx, wait) {
			return
		}
	}
}

// publish holds the route, and returns why it ended.
func (r *Route) publish(ctx context.Context, target string, log *slog.Logger) error {
	name, err := MachineName(ctx, r.cfg)
	if err != nil {
		return err
	}
	mode := r.cfg.Gateway.Tailscale.Mode
	process, err := start(r.cfg, mode, "--yes", "--https=443", target)
	if err != nil {
		return err
	}
	defer process.Close()
	defer context.AfterFunc(ctx, func() { _ = process.Close() })()
	// The program names the target once the route is active. Before that, it may ask the user to switch on a feature
	// at some address, and wait until they have.
	said := ""
	for lines := bufio.NewScanner(process); lines.Scan(); {
		switch line := strings.TrimSpace(lines.Text()); {
		case r.Status().URL != "" || line == "":
		case strings.HasSuffix(line, target):
			said = ""
			r.set("https://"+name, "")
			log.Info("published through Tailscale", "mode", mode, "url", "https://"+name)
		default:
			if said = texts.Tail(said+" "+line, 500); strings.HasPrefix(line, "https://") && !strings.Contains(line, name) {
				r.set("", "Tailscale says:"+said)
				log.Warn("Tailscale is waiting for you", "said", said)
			}
		}
	}
	return withAdvice(process.AddExitInfo(errors.New(strings.TrimSuffix("`tailscale "+mode+"` ended:"+said, ":"))))
}

func withAdvice(err error) error {
	text := strings.Join(strings.Fields(err.Error()), " ")
	switch {
	case strings.Contains(text, "listener already exists"):
		text += "; `tailscale serve status` shows what has port 443, and `tailscale serve --https=443 off` removes it"
	case strings.Contains(strings.ToLower(text), "access denied"):
		text += "; run `sudo tailscale set --operator=$USER` once"
	}
	return errors.New(text)
}

// MachineName returns this machine's name in its tailnet, or says why it has none.
func MachineName(ctx context.Context, cfg *config.Config) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	process, err := start(cfg, "status", "--json", "--peers=false")
	if err != nil {
		return "", err
	}
	defer process.Close()
	defer context.AfterFunc(ctx, func() { _ = process.Close() })()
	var status struct {
		BackendState string
		Self         struct{ DNSName string }
	}
	switch err := json.NewDecoder(io.LimitReader(process, maxOutput)).Decode(&status); {
	case err != nil:
		return "", withAdvice(process.AddExitInfo(errors.New("`tailscale status` gave no answer")))
	case status.BackendState != "Running":
		return "", fmt.Errorf("this machine is not connected to a tailnet (its state is %s); run `tailscale up`", status.BackendState)
	case status.Self.DNSName == "":
		return "", errors.New("this machine has no name in its tailnet; switch on MagicDNS in Tailscale's admin console")
	}
	return strings.ToLower(strings.TrimSuffix(status.Self.DNSName, ".")), nil
}

func start(cfg *config.Config, args ...string) (*child.Process, error) {
	// Without the variable, the macOS app would open its window when no terminal is attached.
	env := child.BasicEnv(cfg.Env.List(), config.Env{"TAILSCALE_BE_CLI": "1"})
	spec := child.Spec{Command: "tailscale", Args: args, Env: env, Dir: cfg.Paths.Home, Home: cfg.Paths.Home}
	_, err := spec.Find()
	if err != nil && runtime.GOOS == "darwin" {
		spec.Command = macApp
		_, err = spec.Find()
	}
	if err != nil {
		return nil, errors.New("the tailscale program is not on the PATH; install it from https://tailscale.com/download")
	}
	return child.Start(spec)
}
