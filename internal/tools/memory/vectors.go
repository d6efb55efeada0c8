package memory

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"math"
	"slices"
	"time"
)

const (
	batchSize  = 32
	fillLimit  = 16 * batchSize // passages embedded in one go
	fillBudget = 5 * time.Second
	// minNearness is how similar in meaning a passage must be in order to be returned without a keyword match.
	minNearness = 0.25
)

// quantize keeps a vector's direction in one signed byte for each dimension.
func quantize(vector []float64) []byte {
	largest := math.SmallestNonzeroFloat64
	for _, x := range vector {
		largest = max(largest, math.Abs(x))
	}
	small := make([]byte, len(vector))
	for i, x := range vector {
		small[i] = byte(int8(math.Round(x / largest * 127)))
	}
	return small
}

func cosine(a, b []byte) float64 {
	var dot, aa, bb int64
	for i := range a {
		x, y := int64(int8(a[i])), int64(int8(b[i]))
		dot, aa, bb = dot+x*y, aa+x*x, bb+y*y
	}
	return float64(dot) / max(math.Sqrt(float64(aa)*float64(bb)), 1)
}

// embedMissing embeds some of the passages that have no vector, newest first, and returns how many remain. If size
// is not 0, a vector of another size counts as missing. If session is set, only that session's passages are
// embedded. The index is not locked while the endpoint works.
func (e *embedder) embedMissing(ctx context.Context, file, session string, size int) (left int, err error) {
	var hashes, inputs []string
	err = withIndex(ctx, file, func(ix *index) error {
		var hash, text string
		hashes, inputs = nil, nil
		ix.each(`SELECT hash, text, missing FROM passages JOIN (
				SELECT max(id) AS id, count(*) OVER () AS missing FROM passages p
				WHERE (?1 = '' OR source IN (SELECT name FROM sources WHERE session = ?1))
					AND NOT EXISTS (SELECT 1 FROM vectors v WHERE v.hash = p.hash AND maker = ?2 AND ?3 IN (0, length(vector)))
				GROUP BY hash ORDER BY 1 DESC LIMIT ?4) USING (id) ORDER BY id DESC`,
			[]any{session, e.id, size, fillLimit}, []any{&hash, &text, &left},
			func() { hashes, inputs = append(hashes, hash), append(inputs, text) })
		return nil
	})
	var vectors [][]byte
	for began := time.Now(); err == nil && len(vectors) < len(inputs) && time.Since(began) < fillBudget; {
		var batch [][]byte
		batch, err = e.embed(ctx, inputs[len(vectors):min(len(vectors)+batchSize, len(inputs))])
		vectors = append(vectors, batch...)
	}
	if len(vectors) == 0 {
		return left, err
	}
	return left - len(vectors), errors.Join(err, withIndex(ctx, file, func(ix *index) error {
		for i, vector := range vectors {
			ix.exec(`INSERT OR REPLACE INTO vectors SELECT ?1, ?2, ?3 WHERE EXISTS (SELECT 1 FROM passages WHERE hash = ?1)`, hashes[i], e.id, vector)
		}
		return nil
	}))
}

// nearest scores, from 0 to 1, the passages that are closest in meaning to a query. Models differ in how similar
// they rate unrelated texts, so similarity is measured relative to that of a typical passage.
func (ix *index) nearest(v view, embedderID string, query []byte) map[int64]float64 {
	type scored struct {
		id     int64
		cosine float64
	}
	var (
		all    []scored
		id     int64
		vector sql.RawBytes
	)
	ix.each(`SELECT id, vector FROM vectors CROSS JOIN passages USING (hash) WHERE maker = ?`, []any{embedderID}, []any{&id, &vector}, func() {
		if v.has(id) && len(vector) == len(query) {
			all = append(all, scored{id, cosine(query, vector)})
		}
	})
	slices.SortFunc(all, func(a, b scored) int { return cmp.Or(cmp.Compare(b.cosine, a.cosine), cmp.Compare(b.id, a.id)) })
	typical := 0.0
	if len(all) > 1 {
		typical = min(max(all[len(all)*3/4].cosine, 0), 0.9)
	}
	near := map[int64]float64{}
	for _, s := range all[:min(len(all), maxResults)] {
		if nearness := (s.cosine - typical) / (1 - typical); nearness >= minNearness {
			near[s.id] = min(nearness, 0.99) // at 1, keyword matches would no longer affect the score
		}
	}
	return near
}
