package cli

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"chela/internal/api"
	"chela/internal/app"
	"chela/internal/config"
	"chela/internal/store"
)

// connection is an api.Conn that its user must close.
type connection interface {
	api.Conn
	io.Closer
}

// localConn is a connection to a chela in this process.
type localConn struct {
	api.Conn
	app    *app.App // It is nil if no database was opened.
	db     *store.Store
	stderr io.Writer
}

func (c *localConn) Close() error {
	if c.app == nil {
		return nil
	}
	if ended := c.endCommands(); ended != "" {
		fmt.Fprintln(c.stderr, ended)
	}
	return c.app.Close()
}

// endCommands ends the background commands, and returns a text that says which. If the store fails, the next chela says so.
func (c *localConn) endCommands() string {
	ended, _ := c.app.Background.Leave(context.Background())
	return ended
}

// withoutStore opens a connection for the operations that need no database.
func withoutStore(_ context.Context, cfg *config.Config) (connection, error) {
	return &localConn{Conn: app.WithoutStore(cfg)}, nil
}

// withConnection connects to the target, runs do, and closes the connection.
func (sys *System) withConnection(ctx context.Context, to target, do func(api.Conn) error) error {
	conn, err := sys.connect(ctx, to)
	if err != nil {
		return err
	}
	return errors.Join(do(conn), conn.Close())
}

// connect connects to the gateway if one is running or configured, and otherwise opens a chela in this process.
func (sys *System) connect(ctx context.Context, to target) (connection, error) {
	return sys.connectOr(ctx, to, sys.openLocal)
}

// opener opens a connection to a chela in this process.
type opener func(context.Context, *config.Config) (connection, error)

func (sys *System) connectOr(ctx context.Context, to target, local opener) (connection, error) {
	cfg, err := sys.loadConfig()
	if err != nil {
		return sys.dialWithoutConfig(ctx, to, err)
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

// openLocal opens a chela in this process, for one command.
func (sys *System) openLocal(ctx context.Context, cfg *config.Config) (connection, error) {
	return sys.openApp(ctx, cfg, app.Options{Terminal: true})
}

// openOneShot opens a chela in this process, for one message.
func (sys *System) openOneShot(ctx context.Context, cfg *config.Config) (connection, error) {
	return sys.openApp(ctx, cfg, app.Options{Terminal: true, OneShot: true})
}

func (sys *System) openApp(ctx context.Context, cfg *config.Config, opts app.Options) (connection, error) {
	opts.Store = sys.Store
	a, db, err := app.Open(ctx, cfg, opts)
	if err != nil {
		return nil, err
	}
	return &localConn{api.AsOwner(a.Operations...), a, db, sys.Stderr}, nil
}

// dialWithoutConfig connects to a gateway that is still running although the config no longer loads. If no gateway
// answers, it returns the config error.
func (sys *System) dialWithoutConfig(ctx context.Context, to target, configErr error) (connection, error) {
	if to.local {
		return nil, configErr
	}
	gateway, err := sys.requireGateway(ctx, to)
	if err != nil {
		return nil, configErr
	}
	fmt.Fprintf(sys.Stderr, "warning: %v\nThe gateway goes on with the config that it has.\n", configErr)
	return gateway, nil
}

// callRemoteOrLocal calls an operation on the gateway if the flags or the config name one by its address, and
// otherwise on the connection that local opens. It is for commands that need no gateway on this machine.
func callRemoteOrLocal[Q, A any](ctx context.Context, sys *System, to target, local opener, op api.Op[Q, A], request Q) (answer A, err error) {
	var conn connection
	if sys.isRemote(to) {
		conn, err = sys.requireGateway(ctx, to)
	} else {
		conn, err = sys.connectOr(ctx, target{local: true}, local)
	}
	if err != nil {
		return answer, err
	}
	defer conn.Close()
	return op.Call(ctx, conn, request)
}

func (sys *System) isRemote(to target) bool {
	cfg, err := readConfig(sys.Env)
	if err != nil { // A command that needs the config reports the error.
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

// openExisting is openLocal for the commands that only look at what is stored. If there is no database, it
// creates no state folder, so that a mistyped CHELA_STATE_DIR or a `sudo` leaves nothing behind.
func (sys *System) openExisting(ctx context.Context, cfg *config.Config) (connection, error) {
	if !store.Exists(cfg.Paths.State) {
		return withoutStore(ctx, cfg)
	}
	return sys.openLocal(ctx, cfg)
}
