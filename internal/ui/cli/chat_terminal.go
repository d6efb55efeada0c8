package cli

import (
	"context"
	"errors"
	"path/filepath"
	"runtime"
	"sync"
	"syscall"

	"chela/internal/app"
	"chela/internal/app/builtin"
	"chela/internal/config"
	"chela/internal/core/event"
	"chela/internal/core/transcript"
	"chela/internal/core/work"
	"chela/internal/store"
	"chela/internal/tools/approval"
	"chela/internal/ui/tui"
)

// hasFullTerminal reports whether there is a keyboard, and a screen whose cursor can be moved.
func (sys *System) hasFullTerminal() bool {
	name := sys.Env["TERM"]
	return isTerminal(sys.Stdin) && isTerminal(sys.Stdout) && name != "dumb" && (name != "" || runtime.GOOS == "windows")
}

func (c *chat) inTerminal(ctx context.Context, template work.Input) (err error) {
	cfg, err := config.Load(c.sys.Env, builtin.Registry())
	if err != nil { // a gateway has outlived the file, and connect has said so
		if cfg, err = c.sys.configForAsking(c.target); err != nil {
			return err
		}
	}

	service := &chatService{sys: c.sys, first: c.service}
	defer func() { err = errors.Join(err, service.close()) }()
	signals, release := catchSignals(syscall.SIGQUIT) // which would leave the terminal raw
	defer release()
	template.CanAsk = true
	options := tui.Options{
		Service: service, First: template, In: c.sys.Stdin, Out: c.sys.Stdout, Env: c.sys.Env, Signals: signals,
		HistoryFile: filepath.Join(cfg.Paths.State, "history.jsonl"), Mask: secretsOf(cfg).Mask, MaxMessageBytes: maxMessageBytes,
	}
	if c.workspace != "" {
		options.Workspace = template.Options.Workspace
	}
	if err = tui.Run(ctx, options); errors.Is(err, tui.ErrInterrupted) {
		return &exitError{status: exitInterrupted}
	}
	return err
}

// chatService serves a chat, which may stay open for days. While the gateway on this machine that
// it began with is not running, a chela of this process's own stands in.
type chatService struct {
	sys   *System
	first app.Service

	mu      sync.Mutex
	standIn app.Service
	turns   int // that the stand-in has; until they end it gets every call, since only it can stop them
}

func (s *chatService) close() error {
	if s.standIn == nil {
		return nil
	}
	return s.standIn.Close()
}

// withEither makes a call to the gateway, or to the stand-in if that is to have it.
func withEither[A any](ctx context.Context, s *chatService, call func(app.Service) (A, error)) (answer A, err error) {
	s.mu.Lock()
	busy := s.turns > 0
	s.mu.Unlock()
	if !busy {
		if answer, err = call(s.first); !errors.Is(err, errNoGateway) {
			return answer, err
		}
	}
	standIn, err := s.openStandIn(ctx)
	if err != nil {
		return answer, err
	}
	return call(standIn)
}

func (s *chatService) openStandIn(ctx context.Context) (app.Service, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.standIn != nil {
		return s.standIn, nil
	}
	cfg, err := config.Load(s.sys.Env, builtin.Registry())
	if err == nil {
		s.standIn, err = s.sys.openLocal(ctx, cfg)
	}
	return s.standIn, err
}

func (s *chatService) count(turns int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.turns += turns
}

func (s *chatService) Turn(ctx context.Context, in work.Input, onEvent func(event.Event)) (work.Outcome, error) {
	return withEither(ctx, s, func(to app.Service) (work.Outcome, error) {
		if to != s.first {
			s.count(1)
			defer s.count(-1)
			onEvent(event.Event{Kind: event.Notice, RunID: in.ID, Text: "The gateway is not running, so this terminal does the work."})
		}
		return to.Turn(ctx, in, onEvent)
	})
}

func (s *chatService) Stop(ctx context.Context, sessionKey, inputID string) ([]string, error) {
	return withEither(ctx, s, func(to app.Service) ([]string, error) { return to.Stop(ctx, sessionKey, inputID) })
}

func (s *chatService) Resolve(ctx context.Context, address app.Address) (app.Address, error) {
	return withEither(ctx, s, func(to app.Service) (app.Address, error) { return to.Resolve(ctx, address) })
}

func (s *chatService) Sessions(ctx context.Context, filter store.SessionFilter) (app.Page, error) {
	return withEither(ctx, s, func(to app.Service) (app.Page, error) { return to.Sessions(ctx, filter) })
}

func (s *chatService) Entries(ctx context.Context, sessionID string, from, to int64) ([]transcript.Entry, error) {
	return withEither(ctx, s, func(service app.Service) ([]transcript.Entry, error) {
		return service.Entries(ctx, sessionID, from, to)
	})
}

func askServing[Q, A any](ctx context.Context, s *chatService, name string, method func(*app.App, context.Context, Q) (A, error), query Q) (A, error) {
	return withEither(ctx, s, func(to app.Service) (A, error) { return ask(ctx, to, name, method, query) })
}

func (s *chatService) Glance(ctx context.Context, in work.Input) (app.Glance, error) {
	return askServing(ctx, s, "chela.glance", (*app.App).Glance, in)
}

func (s *chatService) SessionCommands(ctx context.Context, in work.Input) ([]app.Command, error) {
	return askServing(ctx, s, "chela.session.commands", (*app.App).SessionCommands, in)
}

func (s *chatService) ApprovalsOf(ctx context.Context, sessionKey string) ([]approval.Request, error) {
	return askServing(ctx, s, "chela.approvals", (*app.App).ApprovalsOf, sessionKey)
}

func (s *chatService) Decide(ctx context.Context, v app.Verdict) (string, error) {
	return askServing(ctx, s, "chela.decide", (*app.App).Decide, v)
}
