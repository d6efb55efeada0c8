package memory

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	// shortlist is how many passages are read and scored in full, each with its neighbours. FTS5's own ranking would
	// read every passage that has any of the words.
	shortlist = 150
	// maxTies is how many equally promising passages are compared by date for a place on the shortlist.
	maxTies = 2000

	saturation   = 1.2 // BM25's k1
	lengthWeight = 0.5 // BM25's b
	weakWeight   = 0.3
	absentWeight = 0.25 // scales the weight of a term that no passage contains
	labelWeight  = 1.5  // scales the score of a passage whose label has a term

	// A line is often understood only with those around it, so their words count for it too. An earlier line counts
	// more, since an answer seldom repeats the words of its question. Each further step multiplies by the same weight.
	reach         = 2
	earlierWeight = 0.6
	laterWeight   = 0.4
)

// view is the passages of an index that a search may return.
type view struct {
	only   map[int64]bool // nil for all
	hidden map[int64]bool
}

func (v view) has(id int64) bool { return (v.only == nil || v.only[id]) && !v.hidden[id] }

// filter removes the ids that v does not have.
func (v view) filter(ids []int64) []int64 {
	return slices.DeleteFunc(ids, func(id int64) bool { return !v.has(id) })
}

func setOf(ids []int64) map[int64]bool {
	set := make(map[int64]bool, len(ids))
	for _, id := range ids {
		set[id] = true
	}
	return set
}

func jsonList(ids []int64) string {
	list := []byte("[0") // no passage has this id
	for _, id := range ids {
		list = strconv.AppendInt(append(list, ','), id, 10)
	}
	return string(list) + "]"
}

// containing returns the passages in v that contain all of the tokens, with suffix appended to each token.
func (ix *index) containing(v view, tokens []string, suffix string) []int64 {
	// A token is letters and digits, so in quotes it is never syntax.
	match := `"` + strings.Join(tokens, suffix+`" "`) + suffix + `"`
	return v.filter(ix.ids(`SELECT group_concat(rowid) FROM words WHERE words MATCH ?`, match))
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
	found   float64 // the weight of the terms that some passage has, without weak ones and dates
	matches []match
}

func (ix *index) weigh(v view, terms []term) weightedQuery {
	w := weightedQuery{terms: terms}
	total := len(v.only)
	if v.only == nil {
		total = one[int](ix, `SELECT count(*) FROM passages`)
	}
	for _, t := range terms {
		ids := ix.containing(v, t.tokens, "")
		weight := math.Log(1 + (float64(total-len(ids))+0.5)/(float64(len(ids))+0.5))
		if t.weak || t.date {
			weight *= weakWeight
		}
		if len(ids) == 0 {
			weight *= absentWeight
		} else if !t.weak && !t.date {
			w.found += weight
		}
		w.weights, w.full = append(w.weights, weight), w.full+weight
		gain := match{weight: float32(weight), strong: !t.weak}
		if t.weak {
			gain.weak = 1
		}
		w.matches = merge(w.matches, ids, gain)
		if len(ids) > shortlist {
			w.matches = merge(w.matches, ix.containing(v, t.tokens, repeated), match{weight: float32(weight / 3)})
		}
	}
	return w
}

// merge adds gain to the matches of the passages ids. The matches are in the order of their ids, and stay so.
func merge(matches []match, ids []int64, gain match) []match {
	slices.Sort(ids)
	merged := make([]match, 0, len(matches)+len(ids))
	for _, id := range ids {
		for len(matches) > 0 && matches[0].id < id {
			merged, matches = append(merged, matches[0]), matches[1:]
		}
		var m match
		if len(matches) > 0 && matches[0].id == id {
			m, matches = matches[0], matches[1:]
		}
		merged = append(merged, match{id, m.weight + gain.weight, m.weak + gain.weak, m.strong || gain.strong})
	}
	return append(merged, matches...)
}

// best returns the most promising passages, and those that are just as promising as the last of them. Passages
// from the favored days count for more. A passage that has only weak terms counts only if no passage has a strong
// term, and only if it has at least two and at least half of the weak terms.
func (w weightedQuery) best(favored map[int64]bool) (ids, ties []int64) {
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
	for i, m := range matches {
		if favored[m.id] {
			matches[i].weight /= otherDayWeight
		}
	}
	slices.SortFunc(matches, func(a, b match) int {
		if a.weight != b.weight {
			return cmp.Compare(b.weight, a.weight)
		}
		return cmp.Compare(b.id, a.id)
	})
	for _, m := range matches {
		if len(matches) <= shortlist || m.weight > matches[shortlist-1].weight {
			ids = append(ids, m.id)
		} else if m.weight == matches[shortlist-1].weight && len(ties) < maxTies {
			ties = append(ties, m.id)
		}
	}
	return ids, ties
}

// newest returns the n newest of some passages.
func (ix *index) newest(ids []int64, n int) []int64 {
	return column[int64](ix, `SELECT id FROM passages WHERE id IN (SELECT value FROM json_each(?))
		ORDER BY iif(day = '', time, unixepoch(day) * 1000) DESC, id DESC LIMIT ?`, jsonList(ids), n)
}

// termSet has a bit for each term of a query.
type termSet [maxTerms / 64]uint64

// subject is what a passage has in common with a query.
type subject struct {
	terms      termSet
	labelled   bool
	dateWeight float64
}

// candidate is a passage that has been read in order to score it.
type candidate struct {
	passage
	origin
	id     int64
	corpus string
	day    time.Time
	tokens string

	counts    []float64 // how often it has each term, adjusted for its length
	subject   subject
	onSubject bool // its own words hold most of what the query asks for
	score     float64
}

// read returns the passages ids and their neighbours in v, in the order of their sources.
func (ix *index) read(v view, ids []int64, p period) (all []*candidate) {
	var c candidate
	ix.each(`SELECT id, source, position, first, last, day, time, role, owners, heading, text, tokens FROM passages WHERE id IN (
			SELECT n.id FROM json_each(?1) j CROSS JOIN passages p ON p.id = j.value
			CROSS JOIN passages n ON n.source = p.source AND n.position BETWEEN p.position - ?2 AND p.position + ?2)`,
		[]any{jsonList(ids), reach},
		[]any{&c.id, &c.source, &c.position, &c.first, &c.last, &c.passage.day, &c.time, &c.role, &c.ownersMessage, &c.heading, &c.text, &c.tokens},
		func() {
			if c.day = p.dayOf(c.passage.day, c.time); v.has(c.id) {
				all = append(all, new(c))
			}
		})
	slices.SortFunc(all, func(a, b *candidate) int { return cmp.Or(cmp.Compare(a.source, b.source), a.position-b.position) })
	return all
}

// count finds the terms in a passage. label is the tokens of its label.
func (w weightedQuery) count(c *candidate, label []string, meanBytes float64) {
	padded, length := " "+c.tokens+" ", 1-lengthWeight+lengthWeight*float64(len(c.tokens))/meanBytes
	c.counts = make([]float64, len(w.terms))
	held := 0.0
	for i, t := range w.terms {
		count := math.MaxInt
		for _, token := range t.tokens {
			count = min(count, occurrences(padded, " "+token+" "))
		}
		if c.counts[i] = float64(count) / length; count > 0 && !t.weak && !t.date {
			held += w.weights[i]
			c.subject.terms[i/64] |= 1 << (i % 64)
			c.subject.labelled = c.subject.labelled || slices.Contains(label, t.tokens[0])
		}
	}
	c.onSubject = held > w.found/2
}

// score is BM25 for the passage all[at], brought between 0 and 1 so that it can be compared across indexes.
func (w weightedQuery) score(all []*candidate, at int) float64 {
	if len(w.terms) == 0 {
		return 0
	}
	c, counts := all[at], make([]float64, len(w.terms))
	for _, n := range all[max(at-reach, 0):min(at+reach+1, len(all))] {
		steps := n.position - c.position
		if n.source != c.source || steps < -reach || steps > reach {
			continue
		}
		weight := math.Pow(laterWeight, float64(steps))
		if steps < 0 {
			weight = math.Pow(earlierWeight, float64(-steps))
		}
		for i, count := range n.counts {
			counts[i] += weight * count
		}
	}
	sum := 0.0
	for i, count := range counts {
		sum += w.weights[i] * count * (saturation + 1) / (count + saturation)
	}
	if c.subject.labelled {
		sum *= labelWeight
	}
	return math.Tanh(sum / w.full)
}

// occurrences counts a word that is padded with spaces. Two occurrences in a row share the space between them.
func occurrences(text, word string) (count int) {
	for at := strings.Index(text, word); at >= 0; at = strings.Index(text, word) {
		count, text = count+1, text[at+len(word)-1:]
	}
	return count
}

// rank scores the passages that have the terms, those that are near in meaning, and their neighbours. If the query
// has a date and no subject, it also lists the passages of that date.
func (ix *index) rank(v view, terms []term, near nearness, p period) []*candidate {
	ix.flush()
	var favored []int64
	if !p.favored.IsZero() {
		favored = v.filter(ix.during(p.favored, p.zone))
	}
	w := ix.weigh(v, terms)
	ids, ties := w.best(setOf(favored))
	if len(ties) > 0 {
		ids = append(ids, ix.newest(ties, shortlist-len(ids))...)
	}
	listing := !p.favored.IsZero() && !slices.ContainsFunc(terms, func(t term) bool { return !t.date && !t.weak })
	var listed map[int64]float64
	if listing {
		listed = sample(favored)
		ids = slices.AppendSeq(ids, maps.Keys(listed))
	}
	all, bytes := ix.read(v, append(ids, near.best...), p), 1
	for _, c := range all {
		bytes += len(c.tokens)
	}
	for _, c := range all {
		w.count(c, tokensOf(ix.stems, labelOf(c.text)), float64(bytes)/float64(len(all)))
	}
	for i, c := range all {
		if c.subject.dateWeight = p.weight(c.day); c.subject.dateWeight < 1 && !listing && ix.namesDate(c.text, terms) {
			c.subject.dateWeight = 1
		}
		c.score = near.combine(c.id, w.score(all, i))
		if c.score *= c.subject.dateWeight; listing && p.favored.Has(c.day) {
			c.score = 1 - (1-c.score)*(1-cmp.Or(listed[c.id], listedScore/2))
		}
	}
	return all
}
