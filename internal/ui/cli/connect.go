package cli

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"chela/internal/api/client"
	"chela/internal/app"
	"chela/internal/app/builtin"
	"chela/internal/config"
	"chela/internal/store"
)

// ask calls a method of the App, here or, by its name in the gateway's table, there.
func ask[Q, A any](ctx context.Context, service app.Service, name string, method func(*app.App, context.Context, Q) (A, error), query Q) (answer A, err error) {
	switch service := service.(type) {
	case *client.Client:
		err = service.Call(ctx, name, query, &answer)
		return answer, err
	case *app.App:
		return method(service, ctx, query)
	default:
		return answer, errNothingStored
	}
}

// errNothingStored is what ask returns where connectToExisting found no database.
var errNothingStored = errors.New("nothing is stored yet; run `chela` to start a conversation")

// using runs do with the service that to names, and closes that afterwards.
func (sys *System) using(ctx context.Context, to target, do func(app.Service) error) error {
	service, err := sys.connect(ctx, to)
	if err != nil {
		return err
	}
	return errors.Join(do(service), service.Close())
}

// connect returns the gateway if one is running or configured, and otherwise a chela of this process's own.
func (sys *System) connect(ctx context.Context, to target) (app.Service, error) {
	return sys.connectOr(ctx, to, sys.openLocal)
}

func (sys *System) connectOr(ctx context.Context, to target, local func(context.Context, *config.Config) (app.Service, error)) (app.Service, error) {
	cfg, err := sys.loadConfig()
	if err != nil {
		return sys.dialDespite(ctx, to, err)
	}
	if !to.local {
		switch gateway, err := sys.dialGateway(ctx, cfg, to); {
		case err == nil:
			return gateway, nil
		case !errors.Is(err, errNoGateway):
			return nil, err
		}
	}
	return local(ctx, cfg)
}

func (sys *System) openLocal(ctx context.Context, cfg *config.Config) (app.Service, error) {
	local, err := sys.openApp(ctx, cfg, app.Options{Terminal: true})
	if err != nil {
		return nil, err
	}
	return local, nil
}

func (sys *System) openApp(ctx context.Context, cfg *config.Config, opts app.Options) (*app.App, error) {
	opts.Store = sys.Store
	return app.Open(ctx, cfg, opts)
}

// dialDespite reaches a gateway that has outlived its config file. If no gateway answers, it returns the config error.
func (sys *System) dialDespite(ctx context.Context, to target, broken error) (app.Service, error) {
	if to.local {
		return nil, broken
	}
	gateway, err := sys.reachGateway(ctx, to)
	if err != nil {
		return nil, broken
	}
	fmt.Fprintf(sys.Stderr, "warning: %v\nThe gateway goes on with the config that it has.\n", broken)
	return gateway, nil
}

// dialIfRemote connects to the gateway if the flags or the config name one by its address, and
// otherwise returns nil. It is for commands that need no gateway on this machine.
func (sys *System) dialIfRemote(ctx context.Context, to target) (*client.Client, error) {
	if !sys.isRemote(to) {
		return nil, nil
	}
	return sys.reachGateway(ctx, to)
}

func (sys *System) isRemote(to target) bool {
	cfg, err := config.Load(sys.Env, builtin.Registry())
	if err != nil { // the command reports this if it needs the config
		cfg = &config.Config{Env: sys.Env}
	}
	return to.remote(cfg)
}

// localOnly makes a command that a gateway cannot carry out refuse to act on this machine while the
// config names a remote gateway, unless it is given --local.
func (sys *System) localOnly(cmd *cobra.Command) *cobra.Command {
	var to target
	cmd.PersistentFlags().BoolVar(&to.local, "local", false, "work on this machine, even if a remote gateway is configured")
	guard := func(cmd *cobra.Command, _ []string) error {
		if sys.isRemote(to) {
			return errLocalOnly(cmd.CommandPath())
		}
		return nil
	}
	if !cmd.HasSubCommands() {
		cmd.PreRunE = guard
	}
	for _, sub := range cmd.Commands() {
		sub.PreRunE = guard
	}
	return cmd
}

func errLocalOnly(what string) error {
	return usageError("`%s` works only on this machine's files, which the remote gateway does not use; run it on the gateway's machine, or add --local", what)
}

// connectToExisting is connect for the commands that look at what is stored. Where nothing is, it
// makes no state folder, so that a mistyped CHELA_STATE_DIR or a `sudo` leaves nothing behind.
func (sys *System) connectToExisting(ctx context.Context, to target) (app.Service, error) {
	return sys.connectOr(ctx, to, func(ctx context.Context, cfg *config.Config) (app.Service, error) {
		if !store.Exists(cfg.Paths.State) {
			return blank{path: filepath.Join(cfg.Paths.State, store.FileName)}, nil
		}
		return sys.openLocal(ctx, cfg)
	})
}

// blank answers for a database that does not exist. The methods that it lacks need a session, which
// Find never yields.
type blank struct {
	app.Service
	path string
}

func (b blank) Find(_ context.Context, _, name string) (store.Session, error) {
	return store.Session{}, fmt.Errorf("there is no session %q, nor any other yet; run `chela` to start one", name)
}

func (b blank) Sessions(context.Context, store.SessionFilter) (app.Page, error) {
	return app.Page{Path: b.path}, nil
}

func (b blank) Usage(_ context.Context, days int) (store.UsageReport, error) {
	none := []store.Spend{}
	return store.UsageReport{Since: store.Day(time.Now().AddDate(0, 0, 1-days)), ByDay: none, ByModel: none, BySession: none}, nil
}

func (b blank) Close() error { return nil }
