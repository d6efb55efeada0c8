// Package cli is chela's command line.
package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"chela/internal/app"
	"chela/internal/config"
	"chela/internal/gateway"
	"chela/internal/store"
	"chela/internal/texts"
	"chela/internal/work"
)

// Exit statuses.
const (
	exitFailed      = 1
	exitUsage       = 2
	exitInterrupted = 130
)

// System is the process as the commands see it.
type System struct {
	Env    config.Env
	Dir    string // the working directory
	Stdin  io.Reader
	Stdout io.Writer
	Stderr io.Writer
	Store  store.Options
	// Services run beside a gateway's own, for what concerns the whole process.
	Services []gateway.Service
}

// Main runs the command line args and returns the exit status.
func Main(ctx context.Context, sys *System, args []string) int {
	root := rootCommand(sys)
	root.SetArgs(args)
	root.SetIn(sys.Stdin)
	root.SetOut(sys.Stdout)
	root.SetErr(sys.Stderr)
	sys.setUpCompletion(root, args)
	began := false
	finish := func(error) {}
	root.PersistentPreRun = func(cmd *cobra.Command, _ []string) { began, finish = true, sys.promiseJSON(cmd) }
	cmd, err := root.ExecuteContextC(ctx)
	finish(err)
	switch {
	case err == nil:
		return 0
	case !began: // cobra refused the arguments
		fmt.Fprintf(sys.Stderr, "chela: %v\nRun `%s --help` for usage.\n", err, cmd.CommandPath())
		return exitUsage
	case err.Error() != "":
		fmt.Fprintf(sys.Stderr, "chela: %s\n", texts.Printable(err.Error()))
	}
	return exitStatus(err)
}

func rootCommand(sys *System) *cobra.Command {
	root := chatCommand(sys)
	root.Version, root.SilenceErrors, root.SilenceUsage = app.Version, true, true
	root.AddCommand(
		acpCommand(sys),
		agentCommand(sys),
		approvalsCommand(sys),
		backupCommand(sys),
		channelsCommand(sys),
		configCommand(sys),
		contextCommand(sys),
		cronCommand(sys),
		dashboardCommand(sys),
		demoCommand(sys),
		doctorCommand(sys),
		explainCommand(sys),
		gatewayCommand(sys),
		healthCommand(sys),
		logsCommand(sys),
		mcpCommand(sys),
		memoryCommand(sys),
		messageCommand(sys),
		migrateCommand(sys),
		modelsCommand(sys),
		onboardCommand(sys),
		pairingCommand(sys),
		pluginsCommand(sys),
		restoreCommand(sys),
		salvageCommand(sys),
		sessionsCommand(sys),
		skillsCommand(sys),
		statusCommand(sys),
		trustCommand(sys),
		usageCommand(sys),
		versionCommand(sys),
	)
	root.InitDefaultHelpCmd()
	help, _, _ := root.Find([]string{"help"})
	help.Args = func(_ *cobra.Command, args []string) error {
		topic, rest, err := root.Find(args)
		if err == nil && topic.HasSubCommands() {
			err = noSubcommand(topic, rest)
		}
		return err
	}
	root.AddCommand(surfaceCommands(sys)...)
	groupCommands(root)
	return root
}

// exitError carries an exit status. One with no message has been reported already.
type exitError struct {
	status int
	err    error
}

func (e *exitError) Error() string {
	if e.err == nil {
		return ""
	}
	return e.err.Error()
}

func (e *exitError) Unwrap() error { return e.err }

// usageError is a mistake in the command line or the config.
func usageError(format string, args ...any) error {
	return &exitError{status: exitUsage, err: fmt.Errorf(format, args...)}
}

func exitStatus(err error) int {
	if e, ok := errors.AsType[*exitError](err); ok {
		return e.status
	}
	if e, ok := errors.AsType[*work.Error](err); ok && e.Cause == work.CauseConfig {
		return exitUsage
	}
	if errors.Is(err, app.ErrInvalid) {
		return exitUsage
	}
	if errors.Is(err, context.Canceled) {
		return exitInterrupted
	}
	return exitFailed
}

// loadConfig reads the config and prints its warnings.
func (sys *System) loadConfig() (*config.Config, error) {
	cfg, err := config.Load(sys.Env)
	if err != nil {
		return nil, usageError("%w", err)
	}
	for _, w := range cfg.Warnings {
		fmt.Fprintf(sys.Stderr, "warning: %s\n", w)
	}
	return cfg, nil
}

func (sys *System) openApp(cfg *config.Config, opts app.Options) (*app.App, error) {
	opts.Store = sys.Store
	return app.Open(cfg, opts)
}

// connect returns the gateway if one is running or configured, and otherwise a chela of this process's own.
func (sys *System) connect(ctx context.Context, to target) (app.Service, error) {
	return sys.connectOr(ctx, to, sys.openLocal)
}

func (sys *System) connectOr(ctx context.Context, to target, local func(*config.Config) (app.Service, error)) (app.Service, error) {
	cfg, err := sys.loadConfig()
	if err != nil {
		return sys.dialDespite(ctx, to, err)
	}
	if !to.local {
		if gateway, err := sys.dial(ctx, cfg, to); gateway != nil || err != nil {
			return gateway, err
		}
	}
	return local(cfg)
}

func (sys *System) openLocal(cfg *config.Config) (app.Service, error) {
	local, err := sys.openApp(cfg, app.Options{Terminal: true})
	if err != nil {
		return nil, err
	}
	return local, nil
}

// path makes a path that the user typed absolute.
func (sys *System) path(typed string) string {
	paths, _ := config.FindPaths(sys.Env) // with no home, a ~ stays
	if typed = config.ExpandHome(typed, paths.Home); filepath.IsAbs(typed) {
		return filepath.Clean(typed)
	}
	return filepath.Join(sys.Dir, typed)
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

func printJSON(w io.Writer, value any) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}
