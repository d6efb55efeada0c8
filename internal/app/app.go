// Package app wires chela together, and is the one door through which every surface (terminal,
// WebSocket, HTTP) reaches it. So all of them behave the same.
package app

import (
	"context"
	"errors"
	"os"
	"sync/atomic"
	"time"

	"chela/internal/base/notify"
	"chela/internal/base/secret"
	"chela/internal/base/version"
	"chela/internal/config"
	"chela/internal/core/event"
	"chela/internal/core/llm"
	"chela/internal/engine/attempt"
	"chela/internal/engine/plugin"
	"chela/internal/engine/runner"
	"chela/internal/engine/waits"
	"chela/internal/model/catalog"
	"chela/internal/model/provider"
	"chela/internal/store"
	"chela/internal/tools/cron"
	"chela/internal/tools/lsp"
	"chela/internal/tools/mcp"
	"chela/internal/tools/memory"
	"chela/internal/tools/shell"
	"chela/internal/tools/skill"
)

// Options adjust an App.
type Options struct {
	// Terminal is set by a process that serves one user and then exits. It waits for a session that
	// another process is running before it accepts a message, where a gateway queues the message.
	Terminal bool
	// Provider stands in for the real model providers, as the demo's script does.
	Provider llm.Provider
	Store    store.Options
	// Restart asks the gateway that this App serves to restart.
	Restart func()
}

// App is a running chela.
type App struct {
	Events  *event.Bus
	Secrets *secret.Set
	Waits   *waits.Service

	store         *store.Store
	runner        *runner.Runner
	builtin       *attempt.Builtin
	processes     *shell.Supervisor
	mcp           *mcp.Manager
	lsp           lsp.Manager
	plugins       plugin.Host
	snapshot      atomic.Pointer[attempt.Snapshot]
	terminal      bool
	reconfigured  atomic.Pointer[chan struct{}]
	channelStates atomic.Pointer[func() map[string]ChannelState]
	commands      commandsInHand
	deliveries    notify.Signal
	restart       func()
	started       []Step
	jobs          *cron.Jobs
}

// Open opens the state folder that cfg names. It starts no work until it is sent some, or is told
// to Recover.
func Open(ctx context.Context, cfg *config.Config, opts Options) (*App, error) {
	start := startup{lap: time.Now()}
	db, err := store.Open(ctx, cfg.Paths.State, opts.Store)
	if err != nil {
		return nil, err
	}
	start.done("store")
	a := &App{restart: opts.Restart, Events: &event.Bus{}, Secrets: &secret.Set{}, store: db, processes: shell.NewSupervisor(), terminal: opts.Terminal}
	if opts.Provider == nil {
		opts.Provider = provider.New(func(name string) string { return a.Config().Env.Get(name) })
	}
	host, _ := os.Hostname() // only shown
	a.builtin = &attempt.Builtin{
		Store: db, Provider: opts.Provider, Commands: a.processes, Skills: skill.NewLibrary(), Secrets: a.Secrets, Host: host,
		Memory: memory.New(cfg.Paths.State, db, a.Secrets),
	}
	start.done("providers and memory")
	a.jobs = a.newBook()
	a.mcp = mcp.New(version.Number, a.Secrets)
	a.builtin.Sources = a.sources()
	a.plugins.Secrets, a.builtin.LoadPlugins = a.Secrets, a.loadPlugins
	start.done("tool sources")
	a.runner = runner.New(runner.Options{
		Store: db, Events: a.Events, Secrets: a.Secrets, Snapshot: a.Snapshot, OnDisown: a.processes.EndSession,
		Terminal: opts.Terminal, Harnesses: []attempt.Harness{a.builtin},
		External: func(job attempt.Job) []attempt.Harness {
			return a.externalHarnesses(job.Config, *job.Agent, job.Run.Input)
		},
		Attach: a.attachToReply,
	})
	a.Waits = waits.New(db, a.runner)
	start.done("runner")
	a.Reconfigure(cfg)
	start.done("config in force")
	a.started = start.steps
	return a, nil
}

// Snapshot returns the configuration in force.
func (a *App) Snapshot() attempt.Snapshot { return *a.snapshot.Load() }

// Store is for the surfaces that keep state of their own: the outbox, pairings and schedules.
func (a *App) Store() *store.Store { return a.store }

// Config returns the config in force.
func (a *App) Config() *config.Config { return a.Snapshot().Config }

// Reconfigure puts cfg in force for the runs that start from now on.
func (a *App) Reconfigure(cfg *config.Config) {
	a.Secrets.Add(cfg.Secrets...)
	a.snapshot.Store(&attempt.Snapshot{Config: cfg, Models: catalog.New(cfg, a.Secrets)})
	a.mcp.Configure(cfg)
	a.lsp.Configure(cfg)
	a.runner.Reconfigured()
	if earlier := a.reconfigured.Swap(new(make(chan struct{}))); earlier != nil {
		close(*earlier)
	}
}

// Reconfigured returns a channel that closes when another config is next put in force.
func (a *App) Reconfigured() <-chan struct{} { return *a.reconfigured.Load() }

// Recover gets on with the work that an earlier process left, and says in how many sessions.
func (a *App) Recover(ctx context.Context) (int, error) {
	if err := a.Waits.Recover(ctx); err != nil {
		return 0, err
	}
	return a.runner.Recover(ctx)
}

// Drain refuses new work and lets the runs in progress finish until ctx ends. What is left stays
// in the store for the next Recover.
func (a *App) Drain(ctx context.Context) { a.runner.Drain(ctx) }

// Draining reports whether the app has stopped taking work.
func (a *App) Draining() bool { return a.runner.Draining() }

// Close stops all work at once, ends every command, and closes the store.
func (a *App) Close() error {
	now, cancel := context.WithCancel(context.Background())
	cancel()
	a.Drain(now)
	a.Waits.Close()
	a.processes.Close()
	a.closeServers()
	a.plugins.Close()
	return errors.Join(a.builtin.Memory.Close(), a.store.Close())
}
