package memory

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"
)

// minNearness is how similar in meaning a passage must be in order to be returned without a keyword match.
const minNearness = 0.2

// embedQuery gives the search a vector, if there is an embedder that reads one of the corpora.
func (s *search) embedQuery(ctx context.Context, text string, corpora []corpus) (done func()) {
	e, err := s.embedder(s.scope)
	mayBeSent := slices.ContainsFunc(corpora, func(c corpus) bool { return c.embedded })
	if !mayBeSent && !UsesLocalModel(s.scope.Agent.MemorySearch) {
		return func() {}
	}
	done = func() {}
	if e != nil {
		var vectors [][]byte
		if vectors, err = e.embed(ctx, []string{text}); err == nil {
			s.maker, s.vector, s.found.Hybrid = e, vectors[0], true
		}
		done = e.close
	}
	if err != nil {
		s.found.Problems = append(s.found.Problems, s.keywordsOnly(err))
	}
	return done
}

func (s *Service) keywordsOnly(cause error) string {
	return s.secrets.Mask("the search is by keywords only, because " + cause.Error())
}

// compare returns how similar each passage of a corpus is to the query, or nil if the search is by keywords alone.
func (s *search) compare(ctx context.Context, c corpus) (similar []similarity, err error) {
	if s.vector == nil || !s.maker.reads(c) {
		return nil, nil
	}
	if err := s.embedNew(ctx, c); err != nil {
		return nil, err
	}
	err = withIndex(ctx, c.file, func(ix *index) error {
		similar = s.vectors.compare(ix, c.file, s.maker.id, s.vector)
		return nil
	})
	if s.maker.local {
		s.indexer.follow(s.state, c, slices.ContainsFunc(similar, func(p similarity) bool { return !p.embedded }))
	}
	return similar, err
}

// embedNew embeds as many of the newest passages as a search can wait for. With the local model that is only enough
// for what was just written, because the indexer does the rest.
func (s *search) embedNew(ctx context.Context, c corpus) error {
	limit, batch, budget := 16*batchSize, batchSize, 5*time.Second
	if s.maker.local {
		limit, batch, budget = 2*batchSize, 4, 200*time.Millisecond
	}
	session := ""
	if !s.scope.Private {
		session = s.scope.SessionKey
	}
	var texts []unembedded
	err := withIndex(ctx, c.file, func(ix *index) error {
		_, err := s.sync(ctx, c, ix)
		if ix.expectSize(s.maker.id, len(s.vector)); !s.maker.local || !s.indexer.busy.Load() {
			texts = ix.unembedded(s.maker.id, session, "DESC", limit)
		}
		return err
	})
	if err != nil {
		return err
	}
	if err := s.maker.embedSome(ctx, c.file, texts, batch, budget); err != nil {
		s.found.Problems = append(s.found.Problems, s.secrets.Mask("new passages are found by keywords only, because "+err.Error()))
	}
	return nil
}

// nearness says how close in meaning the passages are to a query. Its zero value is for a search by keywords alone.
type nearness struct {
	similar []similarity // in the order of their ids
	typical float64      // the cosine of a passage that has nothing to do with the query
	best    []int64      // the passages that are close enough to be found without a keyword
}

// nearest finds the passages in v that are closest in meaning to the query.
func (s *search) nearest(v view, similar []similarity) nearness {
	n := nearness{similar: slices.DeleteFunc(slices.Clone(similar), func(p similarity) bool { return !v.has(p.id) })}
	cosines := make([]float32, 0, len(n.similar))
	for _, p := range n.similar {
		if p.embedded {
			cosines = append(cosines, p.cosine)
		}
	}
	if left := len(n.similar) - len(cosines); left > 0 {
		s.found.Problems = append(s.found.Problems,
			fmt.Sprintf("%d passages are not embedded yet and are found by keywords only; later searches catch up", left))
	}
	if len(cosines) == 0 {
		return nearness{}
	}
	// Models differ in how similar they rate unrelated texts, so a cosine is measured from the lower quartile.
	if slices.Sort(cosines); len(cosines) > 1 {
		n.typical = min(max(float64(cosines[(len(cosines)-1)/4]), 0), 0.9)
	}
	// If all passages are on the query's subject, the quartile is too. Small models rate unrelated texts near 0, so
	// for them the baseline can stay well below the best.
	if s.maker.local {
		n.typical = min(n.typical, max(float64(cosines[len(cosines)-1]), 0)/2)
	}
	least := cosines[max(len(cosines)-maxResults, 0)]
	var near []similarity
	for _, p := range n.similar {
		if p.cosine >= least && n.scale(p) >= minNearness {
			near = append(near, p)
		}
	}
	slices.SortFunc(near, func(a, b similarity) int { return cmp.Or(cmp.Compare(b.cosine, a.cosine), cmp.Compare(b.id, a.id)) })
	for _, p := range near[:min(len(near), maxResults)] {
		n.best = append(n.best, p.id)
	}
	return n
}

// scale brings a similarity between 0 and just under 1, where keywords would no longer affect the score.
func (n nearness) scale(p similarity) float64 {
	return min(max((float64(p.cosine)-n.typical)/(1-n.typical), 0), 0.99)
}

// combine adds a passage's nearness to the score of its words. The two count like independent chances that the passage
// is the right one, so either is enough, and a passage that has no vector yet keeps the score of its words.
func (n nearness) combine(id int64, words float64) float64 {
	at, found := slices.BinarySearchFunc(n.similar, id, func(p similarity, id int64) int { return cmp.Compare(p.id, id) })
	if !found {
		return words
	}
	return 1 - (1-words)*(1-n.scale(n.similar[at]))
}
