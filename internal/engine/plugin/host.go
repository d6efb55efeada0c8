package plugin

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"chela/internal/base/secret"
	"chela/internal/chat/channelplugin"
	"chela/internal/chat/channelplugin/protocol"
	"chela/internal/config"
	"chela/internal/host/child"
	"chela/internal/host/child/rpc"
)

const (
	defaultTimeout = 30 // seconds
	idleTimeout    = 10 * time.Minute
)

// Host runs the plugins' programs. Each starts at its first use, serves every session, and starts
// again after it has ended.
type Host struct {
	Secrets *secret.Set

	mu        sync.Mutex
	processes map[string]*process // by identity
	reported  map[string]bool
	closed    bool
	work      sync.WaitGroup
}

// process is one running instance of a plugin's program.
type process struct {
	peer  *rpc.Peer
	ready chan struct{}
	err   error // of initialize; set before ready closes
	users int
	idle  *time.Timer
}

// identity returns a hash of everything that requires a new process when it changes: the settings, the manifest and
// the time of installation.
func (s *Set) identity(p Plugin) string {
	var installed time.Time
	if info, err := os.Stat(filepath.Join(p.Dir, manifestName)); err == nil {
		installed = info.ModTime().UTC()
	}
	data, _ := json.Marshal([]any{p, installed, s.cfg.Plugins.Entries[p.Name]}) // it all came from JSON
	return fmt.Sprintf("%x", sha256.Sum256(data))
}

// program says how to start the plugin's program. extra are further variables, which its own settings override.
func (p Plugin) program(cfg *config.Config, secrets *secret.Set, extra config.Env) channelplugin.Program {
	entry := cfg.Plugins.Entries[p.Name]
	if entry.Config == nil {
		entry.Config = map[string]any{}
	}
	env := append(child.BasicEnv(cfg.CommandEnv(secrets), extra), config.Env(entry.Env).List()...)
	return channelplugin.Program{
		Name: p.Name, Spec: child.Spec{Command: p.Command[0], Args: p.Command[1:], Dir: p.Dir, Env: env}, Config: entry.Config,
		DataDir: filepath.Join(cfg.Paths.State, "plugin-data", p.Name), Timeout: time.Duration(cmp.Or(p.TimeoutSeconds, defaultTimeout)) * time.Second,
	}
}

func (p Plugin) withTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	seconds := cmp.Or(p.TimeoutSeconds, defaultTimeout)
	return context.WithTimeoutCause(ctx, time.Duration(seconds)*time.Second, fmt.Errorf("it did not answer in %d s (timeoutSeconds in its manifest)", seconds))
}

// call makes one request. It is never sent twice: the plugin may have acted before it failed.
func (s *Set) call(ctx context.Context, p Plugin, method string, params, result any) error {
	id := s.identity(p)
	running, err := s.acquire(id, p)
	if err == nil {
		var stuck bool
		stuck, err = running.call(ctx, p, method, params, result)
		s.host.release(id, running, stuck)
	}
	if err != nil {
		return fmt.Errorf("the plugin %s failed: %s", p.Name, s.host.Secrets.Mask(err.Error()))
	}
	return nil
}

func (r *process) call(ctx context.Context, p Plugin, method string, params, result any) (stuck bool, err error) {
	select {
	case <-r.ready:
	case <-ctx.Done():
		return false, context.Cause(ctx)
	}
	if r.err != nil {
		return true, r.err
	}
	limited, cancel := p.withTimeout(ctx)
	defer cancel()
	err = r.peer.Call(limited, method, params, result)
	return err != nil && limited.Err() != nil && ctx.Err() == nil, err
}

func (s *Set) acquire(id string, p Plugin) (*process, error) {
	h := s.host
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.closed {
		return nil, errors.New("chela is shutting down")
	}
	if r := h.processes[id]; r != nil && r.peer.Alive() {
		r.users++
		return r, nil
	}
	h.end(id, h.processes[id])

	program := p.program(s.cfg, h.Secrets, nil)
	if err := os.MkdirAll(program.DataDir, 0o700); err != nil {
		return nil, err
	}
	peer, err := rpc.Start(program.Spec,
		func(context.Context, string, json.RawMessage) (any, error) { return nil, rpc.ErrNoMethod })
	if err != nil {
		return nil, err
	}
	r := &process{peer: peer, ready: make(chan struct{}), users: 1}
	r.idle = time.AfterFunc(idleTimeout, func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		if r.users == 0 {
			h.end(id, r)
		}
	})
	h.work.Go(func() { // in its own goroutine, because the first caller may leave while others still wait
		defer close(r.ready)
		ctx, cancel := p.withTimeout(context.Background())
		defer cancel()
		r.err = peer.Call(ctx, protocol.Initialize, protocol.InitializeParams{Protocol: protocol.Version, Config: program.Config, DataDir: program.DataDir}, nil)
	})
	if h.processes == nil {
		h.processes = map[string]*process{}
	}
	h.processes[id] = r
	return r, nil
}

func (h *Host) release(id string, r *process, stuck bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if r.users--; stuck {
		h.end(id, r)
	} else if h.processes[id] == r {
		r.idle.Reset(idleTimeout)
	}
}

// end stops a process, unless it has been replaced already. The caller holds h.mu.
func (h *Host) end(id string, r *process) {
	if r != nil && h.processes[id] == r {
		delete(h.processes, id)
		r.idle.Stop()
		h.work.Go(r.peer.Close)
	}
}

// isNew reports whether a problem has not been reported before, and remembers it.
func (h *Host) isNew(problem string) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.reported == nil || len(h.reported) > 1000 {
		h.reported = map[string]bool{}
	}
	isNew := !h.reported[problem]
	h.reported[problem] = true
	return isNew
}

// Close ends every program.
func (h *Host) Close() {
	h.mu.Lock()
	h.closed = true
	for id, r := range h.processes {
		h.end(id, r)
	}
	h.mu.Unlock()
	h.work.Wait()
}
