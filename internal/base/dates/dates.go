// Package dates reads the days that people name in English or Chinese, such as "last Tuesday", "in March" or
// "上周". It is meant for questions about the past: a date that could be several days is the latest that has begun.
package dates

import (
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"

	"golang.org/x/text/unicode/norm"

	"chela/internal/base/texts"
)

// Range is the calendar days from First to Last, both included. A day is held as its midnight in UTC, whatever zone
// it was meant in. A zero First or Last leaves that end open.
type Range struct{ First, Last time.Time }

// Day returns the calendar day that t falls on in its own zone.
func Day(t time.Time) time.Time {
	return time.Date(t.Year(), t.Month(), t.Day(), 0, 0, 0, 0, time.UTC)
}

// IsZero reports whether both ends are open.
func (r Range) IsZero() bool { return r.First.IsZero() && r.Last.IsZero() }

// Has reports whether a day is in the range.
func (r Range) Has(day time.Time) bool {
	return !day.Before(r.First) && (r.Last.IsZero() || !day.After(r.Last))
}

// String gives the range with ISO dates.
func (r Range) String() string {
	first, last := r.First.Format(time.DateOnly), r.Last.Format(time.DateOnly)
	switch {
	case r.IsZero():
		return ""
	case r.First.IsZero():
		return "until " + last
	case r.Last.IsZero():
		return "since " + first
	case first == last:
		return first
	}
	return first + " to " + last
}

// Mention is a date in a text.
type Mention struct {
	Range
	// Words is the date as it was written, and Rest is the text without it. Both are in lower case.
	Words, Rest string
}

// The words that join two dates into a range, or open one end of a date.
var (
	joiner    = lazy(`^\s*(?:to|until|till|through|and|or|-|–|—|\.\.|~|到|至|和)\s*`)
	wordAhead = lazy(`(?:\b(since|after|before|until|till|up to|in|on|during|of|from|between|around|early|late|mid)[ -]+|自从|自|从|從)$`)
	wordAfter = lazy(`^(?:以来|以來|至今|之后|之後|以后|以後|之前|以前|之间|之間|期间|期間)`)
)

// lazy compiles a pattern when it is first used, so that the program starts no slower.
func lazy(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

// Find returns the first date or range of dates in text. Words such as "yesterday" count from now, in its zone.
func Find(text string, now time.Time) (Mention, bool) {
	text = strings.Join(strings.Fields(strings.ToLower(norm.NFKC.String(text))), " ")
	all := matches(text, Day(now))
	for i, m := range all {
		joined := false
		if gap := joiner().FindString(text[m.end:]); gap != "" {
			for _, next := range all[i+1:] {
				if joined = next.start == m.end+len(gap); joined {
					m.Range, m.end = span(m.reading, next.reading), next.end
					break
				}
			}
		}
		ahead := wordAhead().FindStringSubmatch(text[:m.start])
		if m.doubtful && !joined && ahead == nil && m.end-m.start < len(text) {
			continue
		}
		word := wordAfter().FindString(text[m.end:])
		if m.end += len(word); ahead != nil {
			m.start, word = m.start-len(ahead[0]), ahead[1]+word
		}
		if !joined {
			m.Range = open(m.Range, word)
		}
		return Mention{m.Range, text[m.start:m.end], strings.TrimSpace(text[:m.start] + " " + text[m.end:])}, true
	}
	return Mention{}, false
}

// Parse reads a text that is nothing but a date or a range.
func Parse(text string, now time.Time) (Range, error) {
	const longest = 200
	if len(text) <= longest {
		if m, ok := Find(text, now); ok && m.Rest == "" {
			return m.Range, nil
		}
	}
	return Range{}, fmt.Errorf(`%q is not a date; write one like 2026-03-05, "last Tuesday" or "March"`, texts.Line(text, 60))
}

// open applies a word such as "since" or "before" to a date.
func open(r Range, word string) Range {
	switch word {
	case "since", "以来", "以來", "至今":
		return Range{First: r.First}
	case "after", "之后", "之後", "以后", "以後":
		return Range{First: r.Last.AddDate(0, 0, 1)}
	case "before", "之前", "以前":
		return Range{Last: r.First.AddDate(0, 0, -1)}
	case "until", "till", "up to":
		return Range{Last: r.Last}
	}
	return r
}

// span returns the days from one date to another. A date that names no year or week takes it from the other.
func span(from, to reading) Range {
	if to.repeats != never {
		to = to.moved(from.First, 1)
	} else if from.repeats != never {
		from = from.moved(to.Last, -1)
	}
	if to.First.Before(from.First) {
		from.First = to.First
	}
	if to.Last.After(from.Last) {
		from.Last = to.Last
	}
	return from.Range
}

// moved returns the occurrence of a repeating date that is nearest to day, going forward (1) or back (-1) from it.
func (r reading) moved(day time.Time, direction int) reading {
	at := func(n int) Range {
		if r.repeats == weekly {
			return Range{r.First.AddDate(0, 0, 7*n), r.Last.AddDate(0, 0, 7*n)}
		}
		// The day after the last is moved, so that February stays whole in a leap year.
		return Range{r.First.AddDate(n, 0, 0), r.Last.AddDate(0, 0, 1).AddDate(n, 0, -1)}
	}
	n := day.Year() - r.First.Year()
	if r.repeats == weekly {
		n = int((day.Unix() - r.First.Unix()) / (7 * 24 * 60 * 60))
	}
	n -= direction
	for direction > 0 && at(n).Last.Before(day) || direction < 0 && at(n).First.After(day) {
		n += direction
	}
	r.Range = at(n)
	if r.Last.Before(r.First) { // February 29 in a year that has none
		r.Last = r.First
	}
	return r
}
