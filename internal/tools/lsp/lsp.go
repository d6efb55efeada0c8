// Package lsp lets a model ask language servers about code, and tells it of the errors that its edits bring in.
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
	maxServers = 16               // running at once; the one longest unused makes room
	restPause  = 10 * time.Second // before a server that failed to start is tried again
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
	var endings []string
	for _, server := range scope.Config.LSP.Servers {
		if server.Enabled {
			endings = append(endings, server.Extensions...)
		}
	}
	if len(endings) == 0 {
		return offer
	}
	slices.Sort(endings)
	r := &run{manager: m, cfg: scope.Config.LSP, site: newSite(scope), endings: strings.Join(slices.Compact(endings), " ")}
	ask := toolkit.Bind(lspTool, r.ask)
	ask.Description += " File types: " + r.endings
	offer.Tools = []tool.Tool{ask}
	if r.cfg.EditWaitMs > 0 {
		offer.Hooks = []toolpool.Hook{r.checkEdit}
	}
	return offer
}

// Configure ends the servers that cfg no longer has as they were started.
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
	written, _ := json.Marshal(parts) // they came from JSON
	return string(written)
}

// run is the language servers as one run sees them.
type run struct {
	manager *Manager
	cfg     config.LSP
	site    site
	endings string
}

// serverFor names the first server, by name, that takes a file.
func (r *run) serverFor(path string) (string, bool) {
	base := "." + strings.ToLower(filepath.Base(path))
	for _, name := range slices.Sorted(maps.Keys(r.cfg.Servers)) {
		server := r.cfg.Servers[name]
		if server.Enabled && slices.ContainsFunc(server.Extensions, func(ending string) bool { return strings.HasSuffix(base, "."+ending) }) {
			return name, true
		}
	}
	return "", false
}

// client returns the named server, which may be starting. One that has ended is replaced, unless it
// has just failed to start.
func (r *run) client(name string) (*client, error) {
	m, root := r.manager, r.site.root()
	key := identity(name, r.cfg.Servers[name], root, r.site.identity())
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed {
		return nil, errClosed
	}
	maps.DeleteFunc(m.clients, func(_ string, c *client) bool { return c.spent() })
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
		m.work.Go(func() { c.serve(r.site) })
	}
	c.used = time.Now()
	return c, nil
}

// with runs use alone on a server that is in step with the disk.
func (r *run) with(ctx context.Context, name string, use func(*client) error) error {
	c, err := r.client(name)
	if err == nil {
		err = c.exclusively(ctx, config.Milliseconds(r.cfg.IdleMs), func() error {
			if err := c.catchUp(ctx, r.site); err != nil {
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
