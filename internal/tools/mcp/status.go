package mcp

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"
)

// Status is how one server is doing.
type Status struct {
	Name    string   `json:"name"`
	State   string   `json:"state"` // ready, failed or off
	Problem string   `json:"problem,omitempty"`
	Tools   []string `json:"tools"` // after toolFilter; the last known if it failed
}

// Report is the status of every server, by name.
type Report []Status

// Check connects to every server now, whatever its pause, and reads its tools again.
func (m *Manager) Check(ctx context.Context) Report {
	servers := m.all()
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
		status.State, status.Problem = "failed", s.redact(err).Error()
	}
	for _, t := range s.offered() {
		status.Tools = append(status.Tools, t.shown)
	}
	return status
}

func (s *server) refresh(ctx context.Context) error {
	s.mu.Lock()
	s.recall()
	s.retryAt = time.Time{}
	connected := s.link != nil
	s.mu.Unlock()
	l, err := s.acquire(ctx)
	if err != nil {
		return err
	}
	defer s.release(l)
	if !connected || s.relist(ctx, l) == nil || ctx.Err() != nil {
		return ctx.Err()
	}
	s.drop(l)
	if l, err = s.acquire(ctx); err == nil {
		s.release(l)
	}
	return err
}

// Failed reports whether any server could not be reached.
func (r Report) Failed() bool {
	for _, status := range r {
		if status.Problem != "" {
			return true
		}
	}
	return false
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
