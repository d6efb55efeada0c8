package memory

import "context"

// Status is the state of an agent's memory.
type Status struct {
	Agent     string        `json:"agent"`
	Workspace string        `json:"workspace"`
	Enabled   bool          `json:"enabled"`
	Model     string        `json:"embeddingModel,omitempty"` // empty if the search is by keywords alone
	Indexes   []IndexStatus `json:"indexes"`
	Problems  []string      `json:"problems"`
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
		status.Model, embedderID = e.model, e.id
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
	status, err := s.Status(ctx, scope)
	if err != nil || status.Model == "" {
		return status, err
	}
	e, err := s.embedder(scope)
	if err != nil {
		return status, err
	}
	defer e.client.CloseIdleConnections()
	var failure error
	for _, c := range corpora {
		for left := 1; c.embedded && left > 0 && failure == nil; {
			left, failure = e.embedMissing(ctx, c.file, "", 0)
		}
	}
	status, err = s.Status(ctx, scope)
	if failure != nil {
		status.Problems = append(status.Problems, s.keywordsOnly(failure))
	}
	return status, err
}
