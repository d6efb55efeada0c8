package memory

import (
	"cmp"
	"context"

	"chela/internal/base/secret"
	"chela/internal/config"
	"chela/internal/model/embedding"
)

// Status is the state of an agent's memory.
type Status struct {
	Agent     string        `json:"agent"`
	Workspace string        `json:"workspace"`
	Enabled   bool          `json:"enabled"`
	Model     string        `json:"embeddingModel,omitempty"` // empty if the search is by keywords alone
	Local     bool          `json:"localModel,omitempty"`     // the model runs on this machine, inside chela
	Indexes   []IndexStatus `json:"indexes"`
	Problems  []string      `json:"problems"`
	// Offers lists the embedding models that can be downloaded, if the search would use one and has none.
	Offers []ModelOffer `json:"offers,omitempty"`
}

// ModelOffer describes an embedding model that can be downloaded.
type ModelOffer struct {
	Key       string `json:"key"`
	Languages string `json:"languages"`
	Bytes     int64  `json:"bytes"`
}

// IndexStatus describes the index of one corpus.
type IndexStatus struct {
	Corpus   string `json:"corpus"`
	File     string `json:"file"`
	Sources  int    `json:"sources"` // files or transcripts
	Passages int    `json:"passages"`
	Embedded int    `json:"embedded"`
}

// Status brings the keyword index up to date and describes it. It sends nothing anywhere.
func (s *Service) Status(ctx context.Context, scope Scope) (Status, error) {
	corpora, err := s.corpora(scope, corpusAll)
	if err != nil {
		return Status{}, err
	}
	status := Status{Agent: scope.Agent.ID, Workspace: scope.Workspace, Enabled: scope.Agent.MemorySearch.Enabled, Problems: []string{}}
	e, err := s.embedder(scope)
	embedderID := ""
	if err != nil {
		status.Problems = append(status.Problems, s.keywordsOnly(err))
	} else if e != nil {
		status.Model, status.Local, embedderID = e.model, e.local, e.id
	}
	if status.Enabled && status.Model == "" && UsesLocalModel(scope.Agent.MemorySearch) {
		for _, o := range embedding.Offers() {
			status.Offers = append(status.Offers, ModelOffer{o.Key, o.Languages, o.Bytes()})
		}
	}
	for _, c := range corpora {
		one := IndexStatus{Corpus: c.name, File: c.file}
		var problems []string
		err := withIndex(ctx, c.file, func(ix *index) (err error) {
			if problems, err = c.sync(ctx, ix); err != nil {
				return err
			}
			return ix.tx.QueryRow(`SELECT (SELECT count(*) FROM sources), (SELECT count(*) FROM passages),
				(SELECT count(*) FROM passages JOIN vectors USING (hash) WHERE maker = ?)`, embedderID).Scan(&one.Sources, &one.Passages, &one.Embedded)
		})
		if err != nil {
			return status, err
		}
		status.Indexes, status.Problems = append(status.Indexes, one), append(status.Problems, problems...)
	}
	return status, nil
}

// Reindex builds the agent's indexes from nothing, with all of their embeddings.
func (s *Service) Reindex(ctx context.Context, scope Scope) (Status, error) {
	corpora, err := s.corpora(scope, corpusAll)
	if err != nil {
		return Status{}, err
	}
	for _, c := range corpora {
		if err := locked(ctx, c.file, func() error { return discard(c.file) }); err != nil {
			return Status{}, err
		}
	}
	return s.Complete(ctx, scope)
}

// Complete brings the agent's indexes up to date, and returns when every passage has its vector.
func (s *Service) Complete(ctx context.Context, scope Scope) (Status, error) {
	corpora, err := s.corpora(scope, corpusAll)
	if err != nil {
		return Status{}, err
	}
	var failure error
	if e, _ := s.embedder(scope); e != nil { // Status reports the error
		if e.local {
			e = newLocalEmbedder(e.installed, false) // a process of its own, so that searches do not wait behind it
		}
		defer e.close()
		for _, c := range corpora {
			if e.reads(c) && failure == nil {
				failure = e.embedAll(ctx, c)
			}
		}
	}
	status, err := s.Status(ctx, scope)
	if failure != nil {
		status.Problems = append(status.Problems, s.keywordsOnly(failure))
	}
	return status, cmp.Or(ctx.Err(), err)
}

// Method says in a few words how a search is done.
func (s Status) Method() string {
	switch {
	case !s.Enabled:
		return "off (memory.search.enabled)"
	case s.Local:
		return "by keywords and by meaning, with " + s.Model + " on this machine"
	case s.Model != "":
		return "by keywords and embeddings from " + s.Model
	}
	return "by keywords"
}

// Probe says how an agent's memory is searched, without opening an index. It tries a local model, but sends nothing.
func Probe(ctx context.Context, cfg *config.Config, agent config.Agent) (Status, error) {
	status := Status{Agent: agent.ID, Enabled: agent.MemorySearch.Enabled}
	if !status.Enabled {
		return status, nil
	}
	e, err := New(cfg.Paths.State, nil, &secret.Set{}).embedder(Scope{Config: cfg, Agent: agent})
	if e == nil {
		return status, err
	}
	if status.Model, status.Local = e.model, e.local; e.local {
		err = e.installed.Try(ctx)
	}
	return status, err
}
