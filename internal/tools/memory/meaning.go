package memory

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"
)

// minNearness is how similar in meaning a passage must be in order to be returned without a keyword match.
const minNearness = 0.25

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

// nearest scores, from 0 to 1, the passages in v that are closest in meaning to the query. Models differ in how
// similar they rate unrelated texts, so similarity is measured relative to that of a typical passage.
func (s *search) nearest(v view, similar []similarity) map[int64]float64 {
	var all []similarity
	left := 0
	for _, p := range similar {
		if !v.has(p.id) {
			continue
		} else if p.embedded {
			all = append(all, p)
		} else {
			left++
		}
	}
	if left > 0 {
		s.found.Problems = append(s.found.Problems,
			fmt.Sprintf("%d passages are not embedded yet and are found by keywords only; later searches catch up", left))
	}
	slices.SortFunc(all, func(a, b similarity) int { return cmp.Or(cmp.Compare(b.cosine, a.cosine), cmp.Compare(b.id, a.id)) })
	typical := 0.0
	if len(all) > 1 {
		typical = min(max(float64(all[len(all)*3/4].cosine), 0), 0.9)
	}
	near := map[int64]float64{}
	for _, p := range all[:min(len(all), maxResults)] {
		if nearness := (float64(p.cosine) - typical) / (1 - typical); nearness >= minNearness {
			near[p.id] = min(nearness, 0.99) // at 1, keyword matches would no longer affect the score
		}
	}
	return near
}
