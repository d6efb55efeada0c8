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
	"chela/internal/host/child"
	"chela/internal/host/child/rpc"
)

const (
	protocolVersion = 1
	defaultTimeout  = 30 // seconds
	idleLimit       = 10 * time.Minute
)

// Host runs the plugins' programs. Each starts at its first use, serves every session, and starts
// again after it has ended.
type Host struct {
	Secrets *secret.Set

	mu       sync.Mutex
	programs map[string]*program // by identity
	told     map[string]bool
	closed   bool
	work     sync.WaitGroup
}

// process is one running instance of a plugin's program.
type program struct {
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

func (p Plugin) limit(ctx context.Context) (context.Context, context.CancelFunc) {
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

func (r *program) call(ctx context.Context, p Plugin, method string, params, result any) (stuck bool, err error) {
	select {
	case <-r.ready:
	case <-ctx.Done():
		return false, context.Cause(ctx)
	}
	if r.err != nil {
		return true, r.err
	}
	limited, cancel := p.limit(ctx)
	defer cancel()
	err = r.peer.Call(limited, method, params, result)
	return err != nil && limited.Err() != nil && ctx.Err() == nil, err
}

func (s *Set) acquire(id string, p Plugin) (*program, error) {
	h := s.host
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.closed {
		return nil, errors.New("chela is shutting down")
	}
	if r := h.programs[id]; r != nil && r.peer.Alive() {
		r.users++
		return r, nil
	}
	h.end(id, h.programs[id])

	entry, data := s.cfg.Plugins.Entries[p.Name], filepath.Join(s.cfg.Paths.State, "plugin-data", p.Name)
	if err := os.MkdirAll(data, 0o700); err != nil {
		return nil, err
	}
	peer, err := rpc.Start(
		child.Spec{Command: p.Command[0], Args: p.Command[1:], Dir: p.Dir, Env: child.BasicEnv(s.cfg.CommandEnv(h.Secrets), entry.Env)},
		func(context.Context, string, json.RawMessage) (any, error) { return nil, rpc.ErrNoMethod })
	if err != nil {
		return nil, err
	}
	r := &program{peer: peer, ready: make(chan struct{}), users: 1}
	r.idle = time.AfterFunc(idleLimit, func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		if r.users == 0 {
			h.end(id, r)
		}
	})
	if entry.Config == nil {
		entry.Config = map[string]any{}
	}
	h.work.Go(func() { // in its own goroutine, because the first caller may leave while others still wait
		defer close(r.ready)
		ctx, cancel := p.limit(context.Background())
		defer cancel()
		r.err = peer.Call(ctx, "initialize", map[string]any{"protocol": protocolVersion, "config": entry.Config, "dataDir": data}, nil)
	})
	if h.programs == nil {
		h.programs = map[string]*program{}
	}
	h.programs[id] = r
	return r, nil
}

func (h *Host) release(id string, r *program, stuck bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if r.users--; stuck {
		h.end(id, r)
	} else if h.programs[id] == r {
		r.idle.Reset(idleLimit)
	}
}

// end stops a process, unless it has been replaced already. The caller holds h.mu.
func (h *Host) end(id string, r *program) {
	if r != nil && h.programs[id] == r {
		delete(h.programs, id)
		r.idle.Stop()
		h.work.Go(r.peer.Close)
	}
}

// isNew reports whether a problem has not been reported before, and remembers it.
func (h *Host) isNews(problem string) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.told == nil || len(h.told) > 1000 {
		h.told = map[string]bool{}
	}
	news := !h.told[problem]
	h.told[problem] = true
	return news
}

// Close ends every program.
func (h *Host) Close() {
	h.mu.Lock()
	h.closed = true
	for id, r := range h.programs {
		h.end(id, r)
	}
	h.mu.Unlock()
	h.work.Wait()
}
