// Package lsp lets a model ask language servers about code, and tells the model about errors that its edits
// introduce.
package lsp

import (
	"context"
	_ "embed" // the tool's description
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"chela/internal/config"
	"chela/internal/core/tool"
	"chela/internal/tools/toolkit"
	"chela/internal/tools/toolpool"
)

//go:embed lsp.md
var description string

const (
	maxServers   = 16               // the most running at once; the least recently used is stopped to make room
	restartDelay = 10 * time.Second // before a server that failed to start is tried again
)

// Manager owns the language servers: one for each configured server, workspace and sandbox that has
// been needed. It is safe for concurrent use, and the zero Manager is ready.
type Manager struct {
	mu      sync.Mutex
	clients map[string]*client
	closed  bool
	work    sync.WaitGroup
}

// Offer is the toolpool.Source. It starts nothing.
func (m *Manager) Offer(_ context.Context, scope toolpool.Scope) (offer toolpool.Offer) {
	var extensions []string
	for _, server := range scope.Config.LSP.Servers {
		if server.Enabled {
			extensions = append(extensions, server.Extensions...)
		}
	}
	if len(extensions) == 0 {
		return offer
	}
	slices.Sort(extensions)
	r := &run{manager: m, cfg: scope.Config.LSP, scope: scope, workspace: newWorkspace(scope), extensions: strings.Join(slices.Compact(extensions), " ")}
	ask := toolkit.Bind(lspTool, r.ask)
	ask.Description += " File types: " + r.extensions
	offer.Tools = []tool.Tool{ask}
	if r.cfg.EditWaitMs > 0 {
		offer.Hooks = []toolpool.Hook{r.checkEdit}
	}
	return offer
}

// Configure stops the servers that have been changed in cfg or removed from it.
func (m *Manager) Configure(cfg *config.Config) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, c := range m.clients {
		if identity(cfg.LSP.Servers[c.name]) != identity(c.cfg) {
			c.end(errors.New("its config changed; try again"))
		}
	}
}

// Close ends every server.
func (m *Manager) Close() {
	m.mu.Lock()
	m.closed = true
	for _, c := range m.clients {
		c.end(errClosed)
	}
	m.mu.Unlock()
	m.work.Wait()
}

var errClosed = errors.New("chela is shutting down")

func identity(parts ...any) string {
	written, _ := json.Marshal(parts) // cannot fail, because the parts were decoded from JSON
	return string(written)
}

// run is one run's access to the language servers.
type run struct {
	manager    *Manager
	cfg        config.LSP
	scope      toolpool.Scope
	workspace  workspace
	extensions string
}

// serverFor returns the alphabetically first server that handles a file's type.
func (r *run) serverFor(path string) (string, bool) {
	base := "." + strings.ToLower(filepath.Base(path))
	for _, name := range slices.Sorted(maps.Keys(r.cfg.Servers)) {
		server := r.cfg.Servers[name]
		if server.Enabled && slices.ContainsFunc(server.Extensions, func(ext string) bool { return strings.HasSuffix(base, "."+ext) }) {
			return name, true
		}
	}
	return "", false
}

// client returns the named server, which may still be starting. A server that has ended is replaced, unless it has
// just failed to start.
func (r *run) client(ctx context.Context, name string) (*client, error) {
	m, root, ws := r.manager, r.workspace.root(), forServer(ctx, r.scope)
	key := identity(name, r.cfg.Servers[name], root, ws.identity())
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed {
		return nil, errClosed
	}
	maps.DeleteFunc(m.clients, func(_ string, c *client) bool { return c.replaceable() })
	c := m.clients[key]
	if c == nil {
		if len(m.clients) >= maxServers {
			oldest := slices.MinFunc(slices.Collect(maps.Values(m.clients)), func(a, b *client) int { return a.used.Compare(b.used) })
			oldest.end(errors.New("too many language servers were running; try again"))
		}
		if m.clients == nil {
			m.clients = map[string]*client{}
		}
		c = newClient(name, r.cfg.Servers[name], root)
		m.clients[key] = c
		m.work.Go(func() { c.serve(ws) })
	}
	c.used = time.Now()
	return c, nil
}

// withServer tells the named server about changes on disk, and then calls use with exclusive access to it.
func (r *run) withServer(ctx context.Context, name string, use func(*client) error) error {
	c, err := r.client(ctx, name)
	if err == nil {
		err = c.exclusively(ctx, config.Milliseconds(r.cfg.IdleMs), func() error {
			if err := c.syncFiles(ctx, r.workspace); err != nil {
				return err
			}
			return use(c)
		})
	}
	if err != nil {
		return fmt.Errorf("the language server %s: %w", name, err)
	}
	return nil
}
