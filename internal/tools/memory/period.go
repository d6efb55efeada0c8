package memory

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"chela/internal/base/dates"
)

// A date in the query ranks passages and excludes none, because it may be a date that a passage speaks of and not
// the one on which it was written. These scale the scores of passages from other days.
const (
	otherDayWeight = 0.5
	soonAfter      = 7 // days within which people often tell of what happened
	soonWeight     = 0.8
	// listedScore is the score of a passage from the right days, if the query names nothing but those days.
	listedScore = 0.6
)

// period is the days that a search is about.
type period struct {
	zone    *time.Location
	limit   dates.Range // from since and until; no other day is searched
	favored dates.Range // from the query
}

// limit reads since and until. If one is itself a range, such as "March", its start or its end is taken.
func (q Query) limit(now time.Time) (limit dates.Range, err error) {
	var since, until dates.Range
	if q.Since != "" {
		if since, err = dates.Parse(q.Since, now); err != nil {
			return limit, fmt.Errorf("since: %w", err)
		}
	}
	if q.Until != "" {
		if until, err = dates.Parse(q.Until, now); err != nil {
			return limit, fmt.Errorf("until: %w", err)
		}
	}
	if limit = (dates.Range{First: since.First, Last: until.Last}); !limit.Last.IsZero() && limit.Last.Before(limit.First) {
		return limit, errors.New("since is after until: " + limit.String())
	}
	return limit, nil
}

// weight returns what the date in the query does to the score of a passage from day.
func (p period) weight(day time.Time) float64 {
	switch {
	case p.favored.Has(day):
		return 1
	case day.After(p.favored.First) && p.favored.Has(day.AddDate(0, 0, -min(soonAfter, int(day.Sub(p.favored.First).Hours()/24)))):
		return soonWeight
	}
	return otherDayWeight
}

// namesDate reports whether text has every word of the date in a query, as a note on an appointment does.
func (ix *index) namesDate(text string, terms []term) bool {
	var tokens []string
	for _, t := range terms {
		if !t.date {
			continue
		} else if tokens == nil {
			tokens = tokensOf(ix.stems, text)
		}
		if !slices.Contains(tokens, t.tokens[0]) {
			return false
		}
	}
	return tokens != nil
}

// dayOf returns the day of a passage: the one that its note gives, or else the user's day at its time.
func (p period) dayOf(written string, at int64) time.Time {
	if day, err := time.Parse(time.DateOnly, written); err == nil {
		return day
	}
	return dates.Day(time.UnixMilli(at).In(p.zone))
}

// sample scores some passages for a query that names only their days. However few of the best are shown, they are
// spread over the whole period, because multiples of the golden ratio never fall close together.
func sample(ids []int64) map[int64]float64 {
	scores := map[int64]float64{}
	for i := 0; i < 2*maxResults && len(scores) < len(ids); i++ {
		_, fraction := math.Modf(float64(i) * math.Phi)
		if id := ids[int(fraction*float64(len(ids)))]; scores[id] == 0 {
			scores[id] = listedScore - float64(i)/1000
		}
	}
	return scores
}

// during returns the passages from the days of r.
func (ix *index) during(r dates.Range, zone *time.Location) []int64 {
	midnight := func(day time.Time, later int) int64 {
		return time.Date(day.Year(), day.Month(), day.Day()+later, 0, 0, 0, 0, zone).UnixMilli()
	}
	lastDay, end := "9999", int64(math.MaxInt64)
	if !r.Last.IsZero() {
		lastDay, end = r.Last.Format(time.DateOnly), midnight(r.Last, 1)
	}
	return ix.ids(`SELECT group_concat(id) FROM (SELECT id FROM passages WHERE day BETWEEN ? AND ?
		UNION ALL SELECT id FROM passages WHERE day = '' AND time >= ? AND time < ?)`,
		r.First.Format(time.DateOnly), lastDay, midnight(r.First, 0), end)
}
