package memory

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
)

const (
	// minShareOfBest is the fraction of the best score that a passage needs in order to be shown.
	minShareOfBest = 0.3
	// joinedBytes is how much of the best text is gathered into hits of several passages. A weaker passage is a hit
	// of its own further down, so that whoever reads only the start of the results reads the best.
	joinedBytes = 4000
	// closeShare is the fraction of an older passage's score at which a newer one on the same subject goes first.
	closeShare = 0.65
)

// Hit is a passage that was found, with those next to it that also scored well.
type Hit struct {
	Corpus string `json:"corpus"`
	Path   string `json:"path"`      // of a file, or a session's key, "@" and its transcript's id
	From   int    `json:"startLine"` // in a conversation, the number of the entry
	To     int    `json:"endLine"`
	Date   string `json:"date"` // the day of the note or the message, in the user's time zone
	// Undated says that the note gives no date, so that Date is when its file was saved.
	Undated bool    `json:"undated,omitempty"`
	Heading string  `json:"heading,omitempty"` // of the section of a note, if the snippet begins below it
	Speaker string  `json:"speaker,omitempty"` // who spoke first, and on which day
	Score   float64 `json:"score"`
	Text    string  `json:"snippet"`

	passages []*candidate // in the order of their source
}

// Results is the answer to a search.
type Results struct {
	Hits        []Hit  `json:"results"`
	Hybrid      bool   `json:"hybrid"`          // embeddings took part
	BelowCutoff int    `json:"belowCutoff"`     // matches that minScore left out
	Dates       string `json:"dates,omitempty"` // how the date in the query was read
	// Problems says what could not be searched, or not fully.
	Problems []string `json:"problems"`

	untrusted string // the mark that the hits pass on
	withheld  int    // passages that were left out so as to pass on no mark
}

func byScore(a, b *candidate) int {
	if a.score != b.score {
		return cmp.Compare(b.score, a.score)
	}
	return cmp.Or(byTime(a, b), cmp.Compare(b.source, a.source), b.position-a.position)
}

// byTime puts the newer passage first.
func byTime(a, b *candidate) int { return cmp.Or(b.day.Compare(a.day), cmp.Compare(b.time, a.time)) }

// levelNotes gives all of a day's notes one time, since the times of files say little about which of them is newer.
// It is the time of the last one saved, or the end of the day if a note has only a date.
func levelNotes(all []*candidate) {
	notes := slices.DeleteFunc(slices.Clone(all), func(c *candidate) bool { return c.corpus != corpusNotes })
	latest := map[time.Time]int64{}
	for _, c := range notes {
		if latest[c.day] = max(latest[c.day], c.time); c.passage.day != "" {
			latest[c.day] = math.MaxInt64
		}
	}
	for _, c := range notes {
		c.time = latest[c.day]
	}
}

// order sorts passages from best to worst. Words cannot tell whether two statements disagree, but two that hold the
// same words of the query and score about the same are likely to be about the same thing. Such statements trade
// scores so that the newest comes first. In one note, that is the last.
func order(all []*candidate) {
	levelNotes(all)
	slices.SortFunc(all, byScore)
	var groups [][]*candidate
	latest := map[subject]int{}
	for _, c := range all {
		if !c.onSubject || strings.HasSuffix(c.text, "?") || strings.HasSuffix(c.text, "？") {
			continue
		}
		if at, ok := latest[c.subject]; ok && c.score >= closeShare*groups[at][0].score {
			groups[at] = append(groups[at], c)
		} else {
			latest[c.subject], groups = len(groups), append(groups, []*candidate{c})
		}
	}
	for _, group := range groups {
		scores := make([]float64, len(group))
		for i, c := range group {
			scores[i] = c.score
		}
		// Of two notes from one day, the one with the better passage stays ahead.
		place := map[string]int{}
		for i, c := range slices.Backward(group) {
			place[c.source] = i
		}
		slices.SortFunc(group, func(a, b *candidate) int {
			return cmp.Or(byTime(a, b), place[a.source]-place[b.source], b.position-a.position)
		})
		for i, c := range group {
			c.score = scores[i]
		}
	}
	slices.SortFunc(all, byScore)
}

// choose makes hits of the best passages, which must be in order. It leaves out those that admit refuses.
func (f *Results) choose(all []*candidate, limit int, minScore float64, admit func(*candidate) bool) {
	size := 0
	for _, c := range all {
		if c.score < minShareOfBest*all[0].score {
			break
		}
		next := slices.IndexFunc(f.Hits, func(h Hit) bool { return h.takes(c) })
		switch {
		case next >= 0 && size+len(c.text) <= joinedBytes:
			if h := &f.Hits[next]; admit(c) {
				h.passages, size = append(h.passages, c), size+len(c.text)
				slices.SortFunc(h.passages, func(a, b *candidate) int { return a.position - b.position })
			}
		case len(f.Hits) == limit:
		case c.score < minScore:
			f.BelowCutoff++
		case admit(c):
			f.Hits, size = append(f.Hits, Hit{Score: c.score, passages: []*candidate{c}}), size+len(c.text)
		}
	}
	for i := range f.Hits {
		f.Hits[i].fill()
	}
}

// takes reports whether c is next to the hit and fits in it.
func (h Hit) takes(c *candidate) bool {
	first, last := h.passages[0], h.passages[len(h.passages)-1]
	if c.position != first.position-1 && c.position != last.position+1 || c.source != first.source || !c.day.Equal(first.day) {
		return false
	}
	size := len(c.text)
	for _, p := range h.passages {
		size += len(p.text)
	}
	return size <= passageBytes
}

// fill describes the hit from its passages.
func (h *Hit) fill() {
	first := h.passages[0]
	h.Corpus, h.Path, h.From, h.To, h.Text = first.corpus, first.source, first.first, first.last, first.text
	h.Date, h.Score = first.day.Format(time.DateOnly), math.Round(100*h.Score)/100
	if h.Corpus == corpusNotes {
		h.Undated, h.Heading = first.passage.day == "", strings.Trim(first.heading, "# \t\n")
	} else {
		h.Speaker = first.role + " on " + h.Date
	}
	for _, p := range h.passages[1:] {
		switch {
		case h.Corpus == corpusNotes:
			h.Text += strings.Repeat("\n", max(p.first-h.To, 1))
		case p.first != h.To:
			h.Text += "\n" + p.role + ": "
		default:
			h.Text += "\n"
		}
		h.To, h.Text = p.last, h.Text+p.text
	}
}

// citation says where and when the hit was written. memory_get takes the part before the comma.
func (h Hit) citation() string {
	if h.Corpus == corpusSessions {
		return fmt.Sprintf("%s#%d, %s", h.Path, h.From, h.Speaker)
	}
	cite := fmt.Sprintf("%s#L%d", h.Path, h.From)
	if h.To > h.From {
		cite += fmt.Sprintf("-L%d", h.To)
	}
	if cite += ", "; h.Undated {
		cite += "saved "
	}
	if cite += h.Date; h.Heading != "" {
		cite += fmt.Sprintf(", under %q", h.Heading)
	}
	return cite
}

// String is the answer as people and models read it.
func (f Results) String() string {
	var parts []string
	for _, problem := range f.Problems {
		parts = append(parts, "Warning: "+problem+".")
	}
	if f.Dates != "" {
		parts = append(parts, "Date in the query: "+f.Dates+".")
	}
	for _, h := range f.Hits {
		// The indent prevents a passage's text from being mistaken for a citation.
		parts = append(parts, fmt.Sprintf("%s (score %.2f)\n  %s", h.citation(), h.Score, strings.ReplaceAll(h.Text, "\n", "\n  ")))
	}
	if f.withheld > 0 {
		parts = append(parts, fmt.Sprintf("Weaker matches left out, because they follow untrusted text: %d. If you need them, "+
			"search with corpus sessions; this session will then ask before some actions.", f.withheld))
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
