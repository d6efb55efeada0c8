package mcp

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"chela/internal/base/errs"
	"chela/internal/config"
	"chela/internal/core/work"
)

const (
	maxAttachments     = 100
	maxAttachedServers = 100
	// attachedIdle ends the programs of an editor that has died without taking them back.
	attachedIdle    = 10 * time.Minute
	attachedTimeout = 60_000 // ms; the default of a configured server
)

// Attachment lends a client's own servers, such as an editor's, to one of its turns. It is kept in memory alone, since it
// may hold keys.
type Attachment struct {
	// ID is the same for all the client's turns in a session, so that they share the connections.
	ID string `json:"id"`
	// SessionKey and InputID name the only turn that is offered the tools.
	SessionKey string `json:"sessionKey,omitempty"`
	InputID    string `json:"inputId,omitempty"`
	// Servers are by name. With none, the attachment ends, and so do its programs.
	Servers map[string]config.MCPServer `json:"servers,omitempty"`
}

type attachment struct {
	sessionKey, inputID string
	servers             map[string]*server
	renewed             time.Time
}

// Attach records an attachment, and starts nothing. Whoever may call it can run any program outside the sandbox.
func (m *Manager) Attach(cfg *config.Config, a Attachment) error {
	if a.ID == "" || len(a.Servers) > maxAttachedServers {
		return errs.Invalid("an attachment needs an id, and may have at most %d MCP servers", maxAttachedServers)
	}
	m.mu.Lock()
	old := m.attached[a.ID].servers
	now := attachment{a.SessionKey, a.InputID, map[string]*server{}, time.Now()}
	for name, settings := range a.Servers {
		m.maskCredentials(settings)
		settings.Enabled = true
		settings.ConnectionTimeoutMs = cmp.Or(settings.ConnectionTimeoutMs, attachedTimeout)
		settings.RequestTimeoutMs = cmp.Or(settings.RequestTimeoutMs, attachedTimeout)
		s, ep := old[name], newEndpoint(cfg, settings)
		if s == nil || s.endpoint.key != ep.key {
			s = &server{manager: m, name: name, endpoint: ep}
		}
		s.options.Store(&options{MCPServer: settings, idle: attachedIdle})
		now.servers[name] = s
	}
	unused := slices.DeleteFunc(slices.Collect(maps.Values(old)), func(s *server) bool { return now.servers[s.name] == s })
	if m.attached[a.ID] = now; len(now.servers) == 0 {
		delete(m.attached, a.ID)
	}
	if len(m.attached) > maxAttachments {
		oldest := slices.MinFunc(slices.Collect(maps.Keys(m.attached)), func(x, y string) int { return m.attached[x].renewed.Compare(m.attached[y].renewed) })
		unused = slices.AppendSeq(unused, maps.Values(m.attached[oldest].servers))
		delete(m.attached, oldest)
	}
	m.mu.Unlock()
	for _, s := range unused {
		s.retire()
	}
	return nil
}

func (m *Manager) maskCredentials(settings config.MCPServer) {
	for _, values := range []map[string]string{settings.Env, settings.Headers} {
		for name, value := range values {
			if config.IsCredential(name) {
				m.secrets.Add(value, value[strings.LastIndex(value, " ")+1:]) // The second is without a scheme such as Bearer.
			}
		}
	}
}

// attachedTo returns the servers that were lent to the turn of an input. A name in the config always means the
// config's server, so that the policy written for that name, and enabled: false, keep their meaning.
func (m *Manager) attachedTo(in work.Input) (servers []*server) {
	m.mu.Lock()
	defer m.mu.Unlock()
	configured := slices.Collect(maps.Keys(m.servers))
	for _, a := range m.attached {
		if in.ID == "" || a.inputID != in.ID || a.sessionKey != in.SessionKey || !in.From.Owner {
			continue
		}
		for _, name := range slices.Sorted(maps.Keys(a.servers)) {
			if !slices.ContainsFunc(configured, func(other string) bool { return strings.EqualFold(other, name) }) {
				servers = append(servers, a.servers[name])
			}
		}
	}
	return servers
}
