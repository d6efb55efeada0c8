package app

import (
	"cmp"
	"context"

	"chela/internal/api"
	"chela/internal/base/errs"
	"chela/internal/config"
	"chela/internal/model/embedding"
	"chela/internal/tools/memory"
)

// Memory reads and searches an agent's notes and past conversations.
type Memory struct {
	*Shared
	memory *memory.Service
}

// Notes lists an agent's memory files.
func (s *Memory) Notes(_ context.Context, q api.AgentQuery) (api.Notes, error) {
	agent, err := s.agent(q)
	if err != nil {
		return api.Notes{}, err
	}
	notes, total := memory.Notes(agent.Workspace)
	return api.Notes{Workspace: agent.Workspace, Searchable: agent.MemorySearch.Enabled, Notes: notes, Total: total}, nil
}

// ReadNote returns the text of a memory file. It refuses any other file.
func (s *Memory) ReadNote(_ context.Context, q api.NoteQuery) (note api.NoteText, err error) {
	agent, err := s.agent(q.AgentQuery)
	if err != nil {
		return note, err
	}
	if note.Text, note.Cut, err = s.memory.Read(agent.Workspace, q.Path); err != nil {
		return note, notFound("%w", err)
	}
	return note, nil
}

// Search searches an agent's notes and conversations for the owner.
func (s *Memory) Search(ctx context.Context, q api.MemoryQuery) (memory.Results, error) {
	scope, err := s.ownersMemory(q.AgentQuery)
	if err != nil {
		return memory.Results{}, err
	}
	if err := q.Check(); err != nil {
		return memory.Results{}, errs.Invalid("%w", err)
	}
	if !scope.Agent.MemorySearch.Enabled {
		return memory.Results{}, errs.Invalid("memory search is off for the agent %s; set memory.search.enabled to true", scope.Agent.ID)
	}
	return s.memory.Search(ctx, scope, q.Query)
}

// Status says what is indexed of an agent's memory.
func (s *Memory) Status(ctx context.Context, q api.AgentQuery) (memory.Status, error) {
	scope, err := s.ownersMemory(q)
	if err != nil {
		return memory.Status{}, err
	}
	return s.memory.Status(ctx, scope)
}

// Reindex builds the index of an agent's memory again.
func (s *Memory) Reindex(ctx context.Context, q api.AgentQuery) (memory.Status, error) {
	scope, err := s.ownersMemory(q)
	if err != nil {
		return memory.Status{}, err
	}
	return s.memory.Reindex(ctx, scope)
}

// SetUp installs or removes the embedding model. If the agent uses the model, it returns once every passage has its vector.
func (s *Memory) SetUp(ctx context.Context, q api.MemorySetup) (memory.Status, error) {
	if err := q.Check(); err != nil {
		return memory.Status{}, errs.Invalid("%w", err)
	}
	scope, err := s.ownersMemory(q.AgentQuery)
	if err == nil {
		err = changeEmbeddingModel(ctx, scope.Config, q)
	}
	if err != nil {
		return memory.Status{}, err
	}
	if settings := scope.Agent.MemorySearch; q.Remove || !settings.Enabled || !memory.UsesLocalModel(settings) {
		return s.memory.Status(ctx, scope)
	}
	if q.Embedding != nil {
		q.Embedding()
	}
	return s.memory.Complete(ctx, scope)
}

func changeEmbeddingModel(ctx context.Context, cfg *config.Config, q api.MemorySetup) (err error) {
	state := cfg.Paths.State
	if q.Remove {
		return embedding.Remove(state)
	} else if q.From != "" {
		_, err = embedding.Copy(ctx, state, q.From)
		return err
	}
	name := cmp.Or(q.Model, embedding.Offers()[0].Key)
	if current, _ := embedding.Installed(state); q.Model == "" && current.ID != "" { // a damaged one is replaced
		offer, ok := current.Offer()
		if !ok { // it came from a folder
			return current.Try(ctx)
		}
		name = offer.Key // its files are checked, and fetched again if they have changed
	}
	_, err = embedding.Download(ctx, cfg.Env.Get, state, name, q.Downloading)
	return err
}

func (s *Memory) ownersMemory(q api.AgentQuery) (memory.Scope, error) {
	agent, err := s.agent(q)
	return memory.Scope{Config: s.Config(), Agent: agent, Workspace: agent.Workspace, Private: true}, err
}
