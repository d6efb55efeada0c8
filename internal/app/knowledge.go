package app

import (
	"context"

	"chela/internal/config"
	"chela/internal/core/work"
	"chela/internal/tools/memory"
	"chela/internal/tools/skill"
)

// AgentQuery names an agent, or with no id the default one.
type AgentQuery struct {
	AgentID string `json:"agentId,omitempty"`
}

func (q AgentQuery) in(cfg *config.Config) (config.Agent, error) {
	agent, err := cfg.Agent(q.AgentID)
	if err != nil {
		return agent, invalid("%w", err)
	}
	return agent, nil
}

// Skills reports an agent's skills as its next run would load them.
func (a *App) Skills(_ context.Context, q AgentQuery) (skill.Report, error) {
	cfg := a.Config()
	agent, err := q.in(cfg)
	if err != nil {
		return skill.Report{}, err
	}
	return a.builtin.Skills.Report(a.pluginsOf(cfg, agent, work.Input{}).WithSkills(cfg), agent, agent.Workspace), nil
}

// Notes is an agent's memory files.
type Notes struct {
	Workspace  string        `json:"workspace"`
	Searchable bool          `json:"searchable"`
	Notes      []memory.Note `json:"notes"`
	Total      int           `json:"total"`
}

// Notes lists an agent's memory files.
func (a *App) Notes(_ context.Context, q AgentQuery) (Notes, error) {
	agent, err := q.in(a.Config())
	if err != nil {
		return Notes{}, err
	}
	notes, total := memory.Notes(agent.Workspace)
	return Notes{Workspace: agent.Workspace, Searchable: agent.MemorySearch.Enabled, Notes: notes, Total: total}, nil
}

// NoteQuery names a memory file of an agent's.
type NoteQuery struct {
	AgentQuery
	Path string `json:"path"`
}

// NoteText is a memory file, or its start if Cut.
type NoteText struct {
	Text string `json:"text"`
	Cut  bool   `json:"cut,omitempty"`
}

// ReadNote returns a memory file. It reads no other file.
func (a *App) ReadNote(_ context.Context, q NoteQuery) (note NoteText, err error) {
	agent, err := q.in(a.Config())
	if err != nil {
		return note, err
	}
	if note.Text, note.Cut, err = a.builtin.Memory.Read(agent.Workspace, q.Path); err != nil {
		return note, notFound("%w", err)
	}
	return note, nil
}

// MemoryQuery is a search of an agent's memory.
type MemoryQuery struct {
	AgentQuery
	memory.Query
}

// SearchMemory searches an agent's notes and conversations for the owner.
func (a *App) SearchMemory(ctx context.Context, q MemoryQuery) (memory.Results, error) {
	scope, err := a.ownersMemory(q.AgentQuery)
	if err != nil {
		return memory.Results{}, err
	}
	if err := q.Check(); err != nil {
		return memory.Results{}, invalid("%w", err)
	}
	if !scope.Agent.MemorySearch.Enabled {
		return memory.Results{}, invalid("memory search is off for the agent %s; set memory.search.enabled to true", scope.Agent.ID)
	}
	return a.builtin.Memory.Search(ctx, scope, q.Query)
}

// MemoryStatus says what is indexed of an agent's memory.
func (a *App) MemoryStatus(ctx context.Context, q AgentQuery) (memory.Status, error) {
	scope, err := a.ownersMemory(q)
	if err != nil {
		return memory.Status{}, err
	}
	return a.builtin.Memory.Status(ctx, scope)
}

// ReindexMemory builds the index of an agent's memory again.
func (a *App) ReindexMemory(ctx context.Context, q AgentQuery) (memory.Status, error) {
	scope, err := a.ownersMemory(q)
	if err != nil {
		return memory.Status{}, err
	}
	return a.builtin.Memory.Reindex(ctx, scope)
}

func (a *App) ownersMemory(q AgentQuery) (memory.Scope, error) {
	cfg := a.Config()
	agent, err := q.in(cfg)
	return memory.Scope{Config: cfg, Agent: agent, Workspace: agent.Workspace, Private: true}, err
}
