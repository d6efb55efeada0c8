// Package rank orders a few thousand short texts by how well they match a question, in memory.
package rank

import (
	"cmp"
	"math"
	"slices"
)

// The standard BM25 parameters: k1 sets how quickly repeats of a term stop adding to the score, and b sets how
// much a long field is discounted.
const (
	bm25K1 = 1.2
	bm25B  = 0.75
)

// Field is one text of an item. A term in it counts Weight times.
type Field struct {
	Text   string
	Weight float64
}

// Item is a thing to find. All items of an index give their fields in the same order.
type Item []Field

// Match is an item that shares a term with the query.
type Match struct {
	Index int // its place among the items given to New
	Score float64
}

// Index is a set of items ready to search. It never changes, so it may be shared.
type Index struct {
	items    int
	postings map[string][]Match // for each term, its weighted count in the items that have it
}

// New indexes items, scoring as BM25F does.
func New(items []Item) *Index {
	split, stems := make([][][]string, len(items)), Stemmer{}
	var total []float64 // terms in each field, over all items
	for i, item := range items {
		for f, field := range item {
			if f == len(total) {
				total = append(total, 0)
			}
			split[i] = append(split[i], terms(stems, field.Text, true))
			total[f] += float64(len(split[i][f]))
		}
	}
	index := &Index{items: len(items), postings: map[string][]Match{}}
	for i, fields := range split {
		for f, found := range fields {
			relative := float64(len(found)*len(items)) / max(total[f], 1)
			for _, term := range found {
				index.add(term, i, items[i][f].Weight/(1-bm25B+bm25B*relative))
			}
		}
	}
	return index
}

func (x *Index) add(term string, item int, count float64) {
	if count <= 0 {
		return
	}
	list := x.postings[term]
	if last := len(list) - 1; last >= 0 && list[last].Index == item {
		list[last].Score += count
		return
	}
	x.postings[term] = append(list, Match{item, count})
}

// Search returns up to limit matches, best first. Matches with equal scores keep their original order.
func (x *Index) Search(query string, limit int) []Match {
	wanted := terms(Stemmer{}, query, false)
	slices.Sort(wanted)
	scores := make([]float64, x.items)
	for _, term := range slices.Compact(wanted) {
		list := x.postings[term]
		idf := math.Log(1 + (float64(x.items-len(list))+0.5)/(float64(len(list))+0.5))
		for _, in := range list {
			scores[in.Index] += idf * in.Score / (in.Score + bm25K1)
		}
	}
	var matches []Match
	for i, score := range scores {
		if score > 0 {
			matches = append(matches, Match{i, score})
		}
	}
	slices.SortStableFunc(matches, func(a, b Match) int { return cmp.Compare(b.Score, a.Score) })
	return matches[:min(len(matches), max(limit, 0))]
}
