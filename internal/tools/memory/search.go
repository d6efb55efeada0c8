package memory

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"chela/internal/base/errs"
)

const (
	maxQueryBytes = 4000
	maxResults    = 50
	maxProblems   = 5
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
	// Since and Until limit the search to some days, both included. Each is a date in digits or words.
	Since string `json:"since,omitempty"`
	Until string `json:"until,omitempty"`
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
	// Whether since comes before until can depend on the time zone, so only the search checks that.
	_, since := Query{Since: q.Since}.limit(time.Now())
	_, until := Query{Until: q.Until}.limit(time.Now())
	return cmp.Or(since, until)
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
	run := search{Service: s, scope: scope, found: &found, period: period{zone: scope.Agent.Location()}}
	now := time.Now().In(run.period.zone)
	if run.period.limit, err = q.limit(now); err != nil {
		return found, errs.Invalid("%w", err)
	}
	run.terms, run.period.favored = parseQuestion(s.secrets.Mask(q.Text), now)
	found.Dates = run.period.favored.String()
	defer run.embedQuery(ctx, q.Text, corpora)()
	var failure error
	for _, c := range corpora {
		if err := run.in(ctx, c); err != nil {
			err = fmt.Errorf("the corpus %q could not be searched: %w", c.name, err)
			failure, found.Problems = errors.Join(failure, err), append(found.Problems, err.Error())
		}
	}
	if failure != nil && (len(run.passages) == 0 || ctx.Err() != nil) {
		return found, failure
	}
	defaults := scope.Agent.MemorySearch.Query
	order(run.passages)
	found.choose(run.passages, min(cmp.Or(q.MaxResults, defaults.MaxResults), maxResults), *cmp.Or(q.MinScore, &defaults.MinScore),
		run.admitter(ctx, q.Corpus == corpusSessions))
	for i, h := range found.Hits { // some of the text may have become a secret since it was indexed
		found.Hits[i].Text, found.Hits[i].Heading = s.secrets.Mask(h.Text), s.secrets.Mask(h.Heading)
	}
	return found, nil
}

// search is the state of one call of Search.
type search struct {
	*Service
	scope    Scope
	terms    []term
	period   period
	passages []*candidate // what the corpora have given so far
	maker    *embedder
	vector   []byte // the query's embedding, or nil to search by keywords alone
	found    *Results
}

// sync brings an index up to date, or in a turn, as far as the turn can wait for.
func (s *search) sync(ctx context.Context, c corpus, ix *index) (problems []string, err error) {
	if s.scope.SessionKey != "" {
		ix.patience = s.patience
	}
	return c.sync(ctx, ix)
}

func (s *search) in(ctx context.Context, c corpus) error {
	similar, err := s.compare(ctx, c)
	if err != nil {
		return err
	}
	var passages []*candidate
	var problems []string
	var behind bool
	err = withIndex(ctx, c.file, func(ix *index) (err error) {
		var v view
		if problems, err = s.sync(ctx, c, ix); err == nil && c.name == corpusSessions {
			v, err = s.viewOf(ctx, ix, s.scope)
		}
		if err != nil {
			return err
		}
		if !s.period.limit.IsZero() {
			v.only = setOf(v.filter(ix.during(s.period.limit, s.period.zone)))
		}
		passages, behind = ix.rank(v, s.terms, s.nearest(v, similar), s.period), ix.behind
		return nil
	})
	if err != nil {
		return err
	}
	if more := len(problems) - maxProblems; more > 0 {
		problems = append(problems[:maxProblems], fmt.Sprintf("%d more were not searched; `chela memory status` lists them", more))
	}
	s.found.Problems = append(s.found.Problems, problems...)
	if behind {
		s.backlog.start(c)
		s.found.Problems = append(s.found.Problems, fmt.Sprintf("the corpus %q is still being indexed; search again in a moment for the rest", c.name))
	}
	for _, p := range passages {
		if p.corpus = c.name; c.name == corpusSessions {
			p.score *= conversationWeight
		}
	}
	s.passages = append(s.passages, passages...)
	return nil
}
