// Package mcp offers the tools of Model Context Protocol servers. A server is shared by all sessions,
// and runs only while it is needed: its list of tools is remembered on disk.
package mcp

import (
	"context"
	"maps"
	"slices"
	"sync"

	"chela/internal/base/secret"
	"chela/internal/config"
	"chela/internal/core/llm"
	"chela/internal/core/tool"
	"chela/internal/tools/guard"
	"chela/internal/tools/toolkit"
	"chela/internal/tools/toolpool"
)

// Manager owns the connections to all servers. It is safe for concurrent use.
type Manager struct {
	version string
	secrets *secret.Set
	life    context.Context
	end     context.CancelFunc

	mu       sync.Mutex
	servers  map[string]*server
	attached map[string]attachment
	work     sync.WaitGroup
}

// New makes a manager with no servers. The version is chela's, which servers are told.
func New(version string, secrets *secret.Set) *Manager {
	m := &Manager{version: version, secrets: secrets, attached: map[string]attachment{}}
	m.life, m.end = context.WithCancel(context.Background())
	return m
}

// Configure applies the servers in cfg without starting any. A server whose connection settings are unchanged keeps
// its connection. Any other connection is closed when its calls have ended.
func (m *Manager) Configure(cfg *config.Config) {
	m.mu.Lock()
	old, now := m.servers, map[string]*server{}
	for name, settings := range cfg.MCP.Servers {
		ep := newEndpoint(cfg, settings)
		if usesOAuth(settings) {
			ep.account = newAccount(cfg, name, m.secrets)
			ep.account.spawn = m.spawn
		}
		s := old[name]
		if s == nil || s.endpoint.key != ep.key {
			s = &server{manager: m, name: name, endpoint: ep, file: cacheFile(cfg.Paths.State, name)}
		}
		s.options.Store(&options{MCPServer: settings, idle: config.Milliseconds(cfg.MCP.IdleMs)})
		now[name] = s
	}
	m.servers = now
	m.mu.Unlock()
	for name, s := range old {
		if now[name] != s {
			s.retire()
		}
	}
}

// Close stops all servers in parallel.
func (m *Manager) Close() {
	m.mu.Lock()
	m.end()
	m.mu.Unlock()
	m.work.Wait()
}

// spawn runs work in a goroutine that Close waits for. It reports false if the manager is already closed.
func (m *Manager) spawn(work func()) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.life.Err() != nil {
		return false
	}
	m.work.Go(work)
	return true
}

func (m *Manager) all() (servers []*server) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(m.servers)) {
		servers = append(servers, m.servers[name])
	}
	return servers
}

// Offer is the toolpool.Source. It connects only to servers whose tools are not known.
func (m *Manager) Offer(ctx context.Context, run toolpool.Scope) (offer toolpool.Offer) {
	servers := slices.DeleteFunc(m.all(), func(s *server) bool { return !s.options.Load().Enabled })
	servers = append(servers, m.attachedTo(run.Input)...)
	// A run that excludes MCP tools starts no server. The tools that the servers last offered are listed as removed.
	wanted := !run.Input.Options.Tools.NoMCP && !run.Input.Options.Tools.Simple
	var first sync.WaitGroup
	for _, s := range servers {
		if wanted {
			first.Go(func() { s.discover(ctx) })
			continue
		}
		s.mu.Lock()
		s.loadCache()
		s.mu.Unlock()
	}
	first.Wait()
	for _, s := range servers {
		if wanted {
			s.tellOwner(run)
		}
		trusted := s.options.Load().TrustReadOnly
		for _, t := range s.offered() {
			offer.Tools = append(offer.Tools, tool.Tool{
				ToolSpec: llm.ToolSpec{Name: t.modelName, Description: t.Description, Schema: t.Schema},
				Source:   tool.FromMCP, Origin: s.name,
				Traits: tool.Traits{Profiles: tool.Coding | tool.Messaging, ReadOnly: trusted && t.ReadOnly},
				Run: func(ctx context.Context, call tool.Call) (tool.Result, error) {
					return m.call(ctx, s, t, call, run)
				},
			})
		}
	}
	return offer
}

// tellOwner passes on a new problem of the server's, if only the owner would read it.
func (s *server) tellOwner(run toolpool.Scope) {
	if run.Private && run.Notify != nil {
		if notice := s.newProblem(); notice != "" {
			run.Notify(notice)
		}
	}
}

// call looks a configured server up afresh, because the config may have changed since the run began.
func (m *Manager) call(ctx context.Context, s *server, t remoteTool, call tool.Call, run toolpool.Scope) (tool.Result, error) {
	name := s.name
	if s.file != "" {
		m.mu.Lock()
		s = m.servers[name]
		m.mu.Unlock()
	}
	if s == nil || !s.options.Load().Enabled || !passes(s.options.Load().ToolFilter, t) {
		return tool.Errorf("%s was not run: it has been taken out of the config.", call.Name), nil
	}
	answer, err := s.call(ctx, t.Name, call.Arguments)
	if err != nil {
		s.tellOwner(run)
		return tool.Result{}, s.redact(err)
	}
	result := convert(ctx, answer, run.Place, toolkit.ScopeOf(ctx).Secrets)
	// The protocol says that a tool with no hint deals with the outside world. But such a tool may as well read a file
	// that the model wrote, so only one that says so gives addresses.
	if t.OpenWorld == nil || *t.OpenWorld {
		result.Untrusted = "a result of the MCP server " + name
	}
	if t.OpenWorld != nil && *t.OpenWorld {
		result.Addresses = guard.Addresses(llm.JoinText(result.Content))
	}
	return result, nil
}
