package memory

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
)

const (
	maxQueryBytes = 4000
	maxResults    = 50
	maxProblems   = 5
	// minShareOfBest is the fraction of the best score that a passage needs in order to be shown.
	minShareOfBest = 0.4
	// conversationWeight ranks a note above the same words in a conversation, because someone chose to keep the
	// note.
	conversationWeight = 0.85
)

// Query is a search. Its zero fields take the config's values.
type Query struct {
	Text       string   `json:"query"`
	Corpus     string   `json:"corpus"` // memory, sessions or all
	MaxResults int      `json:"maxResults"`
	MinScore   *float64 `json:"minScore"`
}

// Hit is a passage that was found.
type Hit struct {
	Corpus  string  `json:"corpus"`
	Path    string  `json:"path"`      // of a file, or a session's key, "@" and its transcript's id
	From    int     `json:"startLine"` // in a conversation, the number of the entry
	To      int     `json:"endLine"`
	Speaker string  `json:"speaker,omitempty"` // who said it and on which day
	Score   float64 `json:"score"`
	Text    string  `json:"snippet"`

	id     int64
	tokens string
}

// Results is the answer to a search.
type Results struct {
	Hits        []Hit `json:"results"`
	Hybrid      bool  `json:"hybrid"`      // embeddings took part
	BelowCutoff int   `json:"belowCutoff"` // matches that minScore left out
	// Problems says what could not be searched, or not fully.
	Problems []string `json:"problems"`
}

// Check refuses a query that cannot be run.
func (q Query) Check() error {
	switch {
	case strings.TrimSpace(q.Text) == "":
		return errors.New("the query is empty; give some words or a question")
	case len(q.Text) > maxQueryBytes:
		return fmt.Errorf("the query is longer than %d bytes; give a few words or one question", maxQueryBytes)
	case q.MaxResults < 0:
		return errors.New("the number of results must be 1 or more")
	case q.MinScore != nil && !(*q.MinScore >= 0 && *q.MinScore <= 1):
		return errors.New("the least score must be from 0 to 1")
	case !slices.Contains([]string{"", corpusAll, corpusNotes, corpusSessions}, q.Corpus):
		return fmt.Errorf("there is no corpus %q; use memory, sessions or all", q.Corpus)
	}
	return nil
}

// Search updates the indexes and returns the best passages. It fails if one index failed and the others found
// nothing.
func (s *Service) Search(ctx context.Context, scope Scope, q Query) (Results, error) {
	found := Results{Hits: []Hit{}, Problems: []string{}}
	if err := q.Check(); err != nil {
		return found, err
	}
	corpora, err := s.corpora(scope, q.Corpus)
	if err != nil {
		return found, err
	}
	run := search{Service: s, scope: scope, found: &found, terms: parseQuestion(s.secrets.Mask(q.Text))}
	defer run.embedQuery(ctx, q.Text, corpora)()
	var failure error
	for _, c := range corpora {
		if err := run.in(ctx, c); err != nil {
			err = fmt.Errorf("the corpus %q could not be searched: %w", c.name, err)
			failure, found.Problems = errors.Join(failure, err), append(found.Problems, err.Error())
		}
	}
	if failure != nil && (len(found.Hits) == 0 || ctx.Err() != nil) {
		return found, failure
	}
	defaults := scope.Agent.MemorySearch.Query
	found.choose(min(cmp.Or(q.MaxResults, defaults.MaxResults), maxResults), *cmp.Or(q.MinScore, &defaults.MinScore))
	for i, h := range found.Hits {
		found.Hits[i].Text = s.secrets.Mask(h.Text) // some of the text may have become a secret since it was indexed
	}
	return found, nil
}

// search is the state of one call of Search.
type search struct {
	*Service
	scope  Scope
	terms  []term
	maker  *embedder
	vector []byte // the query's embedding, or nil to search by keywords alone
	found  *Results
}

func (s *search) in(ctx context.Context, c corpus) error {
	similar, err := s.compare(ctx, c)
	if err != nil {
		return err
	}
	var hits []Hit
	var problems []string
	err = withIndex(ctx, c.file, func(ix *index) (err error) {
		var v view
		if problems, err = c.sync(ctx, ix); err == nil && c.name == corpusSessions {
			v, err = s.viewOf(ctx, ix, s.scope)
		}
		if err != nil {
			return err
		}
		hits = ix.rank(v, s.terms, s.nearest(v, similar))
		return nil
	})
	if err != nil {
		return err
	}
	if more := len(problems) - maxProblems; more > 0 {
		problems = append(problems[:maxProblems], fmt.Sprintf("%d more were not searched; `chela memory status` lists them", more))
	}
	s.found.Problems = append(s.found.Problems, problems...)
	for _, h := range hits {
		if h.Corpus = c.name; c.name == corpusSessions {
			h.Score *= conversationWeight
		}
		s.found.Hits = append(s.found.Hits, h)
	}
	return nil
}

// choose keeps the best hits. If a long line or message was split into pieces, it keeps only one of them.
func (f *Results) choose(limit int, minScore float64) {
	all := f.Hits
	slices.SortStableFunc(all, func(a, b Hit) int { return cmp.Compare(b.Score, a.Score) })
	f.Hits = []Hit{}
	for _, h := range all {
		switch {
		case len(f.Hits) == limit || h.Score < minShareOfBest*all[0].Score:
			return
		case slices.ContainsFunc(f.Hits, func(kept Hit) bool { return kept.Path == h.Path && kept.From == h.From }):
		case h.Score < minScore:
			f.BelowCutoff++
		default:
			h.Score = math.Round(100*h.Score) / 100
			f.Hits = append(f.Hits, h)
		}
	}
}

// String is the answer as people and models read it.
func (f Results) String() string {
	var parts []string
	for _, problem := range f.Problems {
		parts = append(parts, "Warning: "+problem+".")
	}
	for _, h := range f.Hits {
		cite := fmt.Sprintf("%s#L%d", h.Path, h.From)
		if h.Corpus == corpusSessions {
			cite = fmt.Sprintf("%s#%d, %s", h.Path, h.From, h.Speaker)
		} else if h.To > h.From {
			cite += fmt.Sprintf("-L%d", h.To)
		}
		// The indent prevents a passage's text from being mistaken for a citation.
		parts = append(parts, fmt.Sprintf("%s (score %.2f)\n  %s", cite, h.Score, strings.ReplaceAll(h.Text, "\n", "\n  ")))
	}
	switch {
	case len(f.Hits) > 0:
	case f.BelowCutoff > 0:
		parts = append(parts, fmt.Sprintf("Matches that scored under minScore: %d. Lower it to see them.", f.BelowCutoff))
	case len(f.Problems) > 0:
		parts = append(parts, "The search was incomplete, so memory may still hold this. What could be searched had no match.")
	default:
		parts = append(parts, "No matches. Other words for the same thing may find it.")
	}
	return strings.Join(parts, "\n\n")
}
