package cli

import (
	"context"
	"errors"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"

	"chela/internal/api"
	"chela/internal/core/event"
	"chela/internal/core/llm"
	"chela/internal/core/work"
	"chela/internal/ui/tui"
)

// hasFullTerminal reports whether input and output are a terminal that can move its cursor.
func (sys *System) hasFullTerminal() bool {
	name := sys.Env["TERM"]
	return isTerminal(sys.Stdin) && isTerminal(sys.Stdout) && name != "dumb" && (name != "" || runtime.GOOS == "windows")
}

func (c *chat) runTerminalChat(ctx context.Context, template work.Input) (err error) {
	cfg, err := readConfig(c.sys.Env)
	if err != nil { // A gateway can still be running with an earlier config, and connect has already warned of that.
		if cfg, err = c.sys.loadConfigForGateway(c.target); err != nil {
			return err
		}
	}

	conn := &fallbackConn{sys: c.sys, first: c.conn}
	defer func() { err = errors.Join(err, conn.close()) }()
	signals, release := catchSignals(syscall.SIGQUIT) // By default SIGQUIT would leave the terminal in raw mode.
	defer release()
	template.CanAsk = true
	options := tui.Options{
		Conn: conn, First: template, In: c.sys.Stdin, Out: c.sys.Stdout, Env: c.sys.Env, Signals: signals,
		HistoryFile: filepath.Join(cfg.Paths.State, "history.jsonl"), Mask: secretsOf(cfg).Mask, MaxMessageBytes: maxMessageBytes,
		Dir: c.sys.path("."), Remote: c.remote(cfg),
		Attach: func(ctx context.Context, path string) (llm.Block, error) { return attachFile(ctx, conn, path) },
	}
	if c.workspace != "" {
		options.Workspace = template.Options.Workspace
	}
	if err = tui.Run(ctx, options); errors.Is(err, tui.ErrInterrupted) {
		return errInterrupted
	}
	return err
}

// fallbackConn is the connection of a chat, which may stay open for days. Whenever the local gateway that the chat started
// with is not running, it sends the calls to a chela in this process.
type fallbackConn struct {
	sys   *System
	first api.Conn

	mu    sync.Mutex
	local connection
	// turns counts the turns that run in this process. While there are any, every call is handled here, because a gateway
	// could not stop them.
	turns atomic.Int32
}

func (c *fallbackConn) close() error {
	if c.local == nil {
		return nil
	}
	return c.local.Close()
}

func (c *fallbackConn) Call(ctx context.Context, name string, request, answer any) error {
	if c.turns.Load() == 0 {
		if err := c.first.Call(ctx, name, request, answer); !errors.Is(err, errNoGateway) {
			return err
		}
	}
	local, err := c.openLocal(ctx)
	if err != nil {
		return err
	}
	if turn, ok := request.(api.TurnRequest); ok {
		c.turns.Add(1)
		defer c.turns.Add(-1)
		turn.OnEvent(event.Event{Kind: event.Notice, RunID: turn.ID, Text: "The gateway is not running, so this terminal does the work."})
	}
	return local.Call(ctx, name, request, answer)
}

func (c *fallbackConn) openLocal(ctx context.Context) (api.Conn, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.local != nil {
		return c.local, nil
	}
	cfg, err := readConfig(c.sys.Env)
	if err == nil {
		c.local, err = c.sys.openLocal(ctx, cfg)
	}
	return c.local, err
}
