package memory

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
)

const (
	// shortlist is how many passages are read and scored in full. FTS5's own ranking would read
	// every passage that has any of the words.
	shortlist = 150

	saturation   = 1.2 // BM25's k1
	lengthWeight = 0.5 // BM25's b
	weakWeight   = 0.3
	absentWeight = 0.25 // scales the weight of a term that no passage contains
)

// view is the passages of an index that a search may return.
type view struct {
	only   map[int64]bool // nil for all
	hidden map[int64]bool
}

func (v view) has(id int64) bool { return (v.only == nil || v.only[id]) && !v.hidden[id] }

// containing returns the passages in v that contain all of the tokens, with suffix appended to each token.
func (ix *index) containing(v view, tokens []string, suffix string) (ids []int64) {
	// A token is letters and digits, so in quotes it is never syntax.
	match := `"` + strings.Join(tokens, suffix+`" "`) + suffix + `"`
	list := one[string](ix, `SELECT coalesce(group_concat(rowid), '') FROM words WHERE words MATCH ?`, match)
	for number := range strings.SplitSeq(list, ",") {
		if id, err := strconv.ParseInt(number, 10, 64); err == nil && v.has(id) {
			ids = append(ids, id)
		}
	}
	return ids
}

// match is what the full-text index says about a passage, before the passage is read.
type match struct {
	id     int64
	weight float32
	weak   int16 // how many weak terms it has
	strong bool
}

// weightedQuery is a query's terms with their weights and matches in one index.
type weightedQuery struct {
	terms   []term
	weights []float64
	full    float64 // the score of an average passage that has each term once
	matches []match
}

func (ix *index) weigh(v view, terms []term) weightedQuery {
	w := weightedQuery{terms: terms}
	total := len(v.only)
	if v.only == nil {
		total = one[int](ix, `SELECT count(*) FROM passages`)
	}
	places := map[int64]int{}
	for _, t := range terms {
		ids := ix.containing(v, t.tokens, "")
		weight := math.Log(1 + (float64(total-len(ids))+0.5)/(float64(len(ids))+0.5))
		if t.weak {
			weight *= weakWeight
		}
		if len(ids) == 0 {
			weight *= absentWeight
		}
		w.weights, w.full = append(w.weights, weight), w.full+weight
		if len(places) == 0 {
			places = make(map[int64]int, len(ids))
		}
		for _, id := range ids {
			place, ok := places[id]
			if !ok {
				place, places[id] = len(w.matches), len(w.matches)
				w.matches = append(w.matches, match{id: id})
			}
			m := &w.matches[place]
			if m.weight, m.strong = m.weight+float32(weight), m.strong || !t.weak; t.weak {
				m.weak++
			}
		}
		if len(ids) > shortlist {
			for _, id := range ix.containing(v, t.tokens, repeated) {
				w.matches[places[id]].weight += float32(weight / 3)
			}
		}
	}
	return w
}

// best returns the most promising passages, newest first among equals. A passage that has only weak terms counts
// only if no passage has a strong term, and only if it has at least two and at least half of the weak terms.
func (w weightedQuery) best() []int64 {
	pieces := 0
	for _, t := range w.terms {
		if t.weak {
			pieces++
		}
	}
	anyStrong := slices.ContainsFunc(w.matches, func(m match) bool { return m.strong })
	matches := slices.DeleteFunc(w.matches, func(m match) bool {
		return !m.strong && (anyStrong || m.weak < 2 || 2*int(m.weak) < pieces)
	})
	slices.SortFunc(matches, func(a, b match) int {
		if a.weight != b.weight {
			return cmp.Compare(b.weight, a.weight)
		}
		return cmp.Compare(b.id, a.id)
	})
	var ids []int64
	for _, m := range matches[:min(len(matches), shortlist)] {
		ids = append(ids, m.id)
	}
	return ids
}

// score is BM25, brought between 0 and 1 so that it can be compared across indexes.
func (w weightedQuery) score(tokens string, meanBytes float64) float64 {
	if len(w.terms) == 0 {
		return 0
	}
	padded, sum := " "+tokens+" ", 0.0
	damping := saturation * (1 - lengthWeight + lengthWeight*float64(len(tokens))/meanBytes)
	for i, t := range w.terms {
		count := math.MaxInt
		for _, token := range t.tokens {
			count = min(count, occurrences(padded, " "+token+" "))
		}
		sum += w.weights[i] * float64(count) * (saturation + 1) / (float64(count) + damping)
	}
	return math.Tanh(1.2 * sum / w.full)
}

// occurrences counts a word that is padded with spaces. Two occurrences in a row share the space between them.
func occurrences(text, word string) (count int) {
	for at := strings.Index(text, word); at >= 0; at = strings.Index(text, word) {
		count, text = count+1, text[at+len(word)-1:]
	}
	return count
}

// rank scores the passages that have the terms, and those that are near in meaning.
func (ix *index) rank(v view, terms []term, near map[int64]float64) []Hit {
	ix.flush()
	w := ix.weigh(v, terms)
	ids := append(w.best(), slices.Collect(maps.Keys(near))...)
	list := []byte("[0")
	for _, id := range ids {
		list = strconv.AppendInt(append(list, ','), id, 10)
	}
	var (
		hits  []Hit
		h     Hit
		bytes = 1
	)
	ix.each(`SELECT id, source, first, last, label, text, tokens FROM passages WHERE id IN (SELECT value FROM json_each(?)) ORDER BY id DESC`,
		[]any{string(list) + "]"}, []any{&h.id, &h.Path, &h.From, &h.To, &h.Speaker, &h.Text, &h.tokens},
		func() { hits, bytes = append(hits, h), bytes+len(h.tokens) })
	for i, h := range hits {
		hits[i].Score = 1 - (1-w.score(h.tokens, float64(bytes)/float64(len(hits))))*(1-near[h.id])
	}
	return hits
}
