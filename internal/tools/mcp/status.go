package mcp

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"
)

// Status is the state of one server.
type Status struct {
	Name  string `json:"name"`
	State string `json:"state"` // ready, failed or off
	// NeedsSignIn says that it failed for want of `chela mcp login`.
	NeedsSignIn bool     `json:"needsSignIn,omitempty"`
	Problem     string   `json:"problem,omitempty"`
	Tools       []string `json:"tools"` // after toolFilter; the last known if it failed
}

// Report is the status of every server, by name.
type Report []Status

// Check connects to the named servers at once, or to all if none is named. It ignores any retry delay, and reads their
// tools again.
func (m *Manager) Check(ctx context.Context, names ...string) Report {
	servers := slices.DeleteFunc(m.all(), func(s *server) bool { return len(names) > 0 && !slices.Contains(names, s.name) })
	report := make(Report, len(servers))
	var all sync.WaitGroup
	for i, s := range servers {
		all.Go(func() { report[i] = s.status(ctx) })
	}
	all.Wait()
	return report
}

func (s *server) status(ctx context.Context) Status {
	status := Status{Name: s.name, State: "off", Tools: []string{}}
	if !s.options.Load().Enabled {
		return status
	}
	status.State = "ready"
	if err := s.refresh(ctx); err != nil {
		status.State, status.Problem, status.NeedsSignIn = "failed", s.redact(err).Error(), needsSignIn(err)
	}
	for _, t := range s.offered() {
		status.Tools = append(status.Tools, t.modelName)
	}
	return status
}

func (s *server) refresh(ctx context.Context) error {
	s.mu.Lock()
	s.loadCache()
	s.retryAt = time.Time{}
	connected := s.conn != nil
	s.mu.Unlock()
	conn, err := s.acquire(ctx)
	if err != nil {
		return err
	}
	defer s.release(conn)
	if !connected || s.relist(ctx, conn) == nil || ctx.Err() != nil {
		return ctx.Err()
	}
	s.drop(conn)
	if conn, err = s.acquire(ctx); err == nil {
		s.release(conn)
	}
	return err
}

// Failed reports whether any server could not be reached.
func (r Report) Failed() bool {
	return slices.ContainsFunc(r, func(s Status) bool { return s.Problem != "" })
}

func (r Report) String() string {
	if len(r) == 0 {
		return "No MCP servers are configured. Add one under mcp.servers."
	}
	var lines []string
	for _, status := range r {
		lines = append(lines, strings.TrimSuffix(fmt.Sprintf("%s: %s: %s", status.Name, status.State, status.Problem), ": "))
		for _, name := range status.Tools {
			lines = append(lines, "  "+name)
		}
	}
	return strings.Join(lines, "\n")
}
