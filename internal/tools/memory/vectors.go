package memory

import (
	"context"
	"errors"
	"math"
	"slices"
	"strconv"
	"time"
)

const batchSize = 32 // texts in one request to an embedder

// quantize keeps a vector's direction in one signed byte for each dimension.
func quantize[T float32 | float64](vector []T) []byte {
	largest := math.SmallestNonzeroFloat64
	for _, x := range vector {
		largest = max(largest, math.Abs(float64(x)))
	}
	small := make([]byte, len(vector))
	for i, x := range vector {
		small[i] = byte(int8(math.Round(float64(x) / largest * 127)))
	}
	return small
}

// unembedded is the text of passages that have no vector.
type unembedded struct{ hash, text string }

// lacksVector is the condition on a passage p that comes after the id ?1, and has no vector from the maker ?2.
const lacksVector = `p.id > ?1 AND NOT EXISTS (SELECT 1 FROM vectors v WHERE v.hash = p.hash AND maker = ?2)`

// embeddedUpTo returns the id up to which all passages have a vector. It saves the id, so that none of those passages
// is looked at again.
func (ix *index) embeddedUpTo(maker string) int64 {
	key := "embedded " + maker
	saved, _ := strconv.ParseInt(ix.meta(key), 10, 64) // it is 0 at first
	upTo := one[int64](ix, `SELECT coalesce((SELECT id - 1 FROM passages p WHERE `+lacksVector+` ORDER BY id LIMIT 1), (SELECT max(id) FROM passages), 0)`, saved, maker)
	if upTo > saved {
		ix.setMeta(key, strconv.FormatInt(upTo, 10))
	}
	return upTo
}

// unembedded returns up to limit different texts that have no vector, in the order ASC or DESC of their passages.
// If session is set, they come only from that session.
func (ix *index) unembedded(maker, session, order string, limit int) (texts []unembedded) {
	var next unembedded
	seen := map[string]bool{}
	ix.each(`SELECT hash, text FROM passages p WHERE `+lacksVector+` AND (?3 = '' OR source IN (SELECT name FROM sources WHERE session = ?3))
		ORDER BY id `+order+` LIMIT ?4`, []any{ix.embeddedUpTo(maker), maker, session, limit}, []any{&next.hash, &next.text}, func() {
		if !seen[next.hash] {
			texts, seen[next.hash] = append(texts, next), true
		}
	})
	return texts
}

// expectSize drops a maker's vectors if they are of another size, as when a server has changed the model behind a name.
func (ix *index) expectSize(maker string, size int) {
	if key := "size " + maker; ix.meta(key) != strconv.Itoa(size) {
		ix.exec(`DELETE FROM vectors WHERE maker = ?`, maker)
		ix.setMeta("embedded "+maker, "0")
		ix.setMeta(key, strconv.Itoa(size))
	}
}

// embedSome embeds texts in batches until the budget is spent, and saves the vectors. The index is not locked while
// the embedder works.
func (e *embedder) embedSome(ctx context.Context, file string, texts []unembedded, batch int, budget time.Duration) (err error) {
	var vectors [][]byte
	began := time.Now()
	for part := range slices.Chunk(texts, batch) {
		var inputs []string
		for _, t := range part {
			inputs = append(inputs, t.text)
		}
		var made [][]byte
		made, err = e.embed(ctx, inputs)
		if vectors = append(vectors, made...); err != nil || time.Since(began) > budget {
			break
		}
	}
	if len(vectors) == 0 {
		return err
	}
	return errors.Join(err, withIndex(ctx, file, func(ix *index) error {
		ix.expectSize(e.id, len(vectors[0]))
		for i, vector := range vectors {
			ix.exec(`INSERT OR IGNORE INTO vectors (hash, maker, vector) SELECT ?1, ?2, ?3 WHERE EXISTS (SELECT 1 FROM passages WHERE hash = ?1)`,
				texts[i].hash, e.id, vector)
		}
		return nil
	}))
}

// embedAll brings a corpus's index up to date, and returns when every passage has its vector.
func (e *embedder) embedAll(ctx context.Context, c corpus) (err error) {
	for indexSlice(ctx, c) { // if this fails, so does the search or the status that follows
		time.Sleep(sliceRest)
	}
	for err == nil {
		var texts []unembedded
		err = withIndex(ctx, c.file, func(ix *index) error {
			texts = ix.unembedded(e.id, "", "ASC", 4*batchSize)
			return nil
		})
		if err != nil || len(texts) == 0 {
			break
		}
		err = e.embedSome(ctx, c.file, texts, batchSize, time.Minute)
	}
	return err
}
