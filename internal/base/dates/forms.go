package dates

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode/utf8"
)

// cycle says how often a date comes again if it names no year or week.
type cycle int

const (
	never cycle = iota
	weekly
	yearly
)

// reading is what one form of date means. Its range is zero if there is no such day.
type reading struct {
	Range
	repeats cycle
	// doubtful marks words that often mean something else, such as "may" or "2048". They count only after a word
	// such as "in", in a range, or alone.
	doubtful bool
}

// match is a reading and its place in a text.
type match struct {
	reading
	start, end int
}

// form is one way to write a date. read gets the pattern's groups, from index 1.
type form struct {
	pattern *regexp.Regexp
	read    func(g []string, today time.Time) reading
}

const (
	monthNames = `(january|february|march|april|may|june|july|august|september|october|november|december|` +
		`jan|feb|mar|apr|jun|jul|aug|sept|sep|oct|nov|dec)\b`
	dayNumber  = `(\d\d?)(?:st|nd|rd|th)?\b`
	dayRange   = dayNumber + `(?: ?(?:-|–|to|and) ?` + dayNumber + `)?`
	yearNumber = `((?:19|20)\d\d)`
	yearAfter  = `(?:,? ?(?:of )?(?:` + yearNumber + `|(last|this) year)\b)?`
	amount     = `(\d{1,3}|an?|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|(?:a )?few|(?:a )?couple(?: of)?)`
	unitNames  = `(day|week|month|year)s?\b`

	hanNumber = `(\d{1,3}|[一二两兩三四五六七八九十]{1,3}|几|幾)`
	hanYear   = `(?:` + yearNumber + `|(今|去|前)) ?年`
	hanDays   = hanNumber + ` ?(?:[日号號]?(?:到|至|-|~)` + hanNumber + `)?[日号號]`
	hanWeek   = `(?:周|週|星期|礼拜|禮拜)`
	hanWhich  = `(上上|上|这|這|本)[个個]?`
	hanUnit   = ` ?[个個]?(天|周|週|星期|礼拜|禮拜|月|年)`
)

var forms = sync.OnceValue(func() []form {
	return slices.Concat(englishForms(), chineseForms())
})

func newForm(pattern string, read func(g []string, today time.Time) reading) form {
	return form{regexp.MustCompile(pattern), read}
}

func englishForms() []form {
	return []form{
		newForm(`\b`+yearNumber+`[-/.](\d\d?)[-/.](\d\d?)(?:t[\d:.]+(?:z|[+-]\d\d:?\d\d)?)?\b`, func(g []string, today time.Time) reading {
			return calendar(today, number(g[1]), number(g[2]), g[3], "")
		}),
		newForm(`\b`+yearNumber+`-(\d\d)\b(-\d)?`, func(g []string, today time.Time) reading {
			if g[3] != "" { // the start of a whole date
				return reading{}
			}
			return calendar(today, number(g[1]), number(g[2]), "", "")
		}),
		newForm(`\b(?:the )?`+dayRange+` (?:of )?`+monthNames+yearAfter, func(g []string, today time.Time) reading {
			return calendar(today, year(today, g[4], g[5]), month(g[3]), g[1], g[2])
		}),
		newForm(`\b`+monthNames+`\.? (?:the )?`+dayRange+yearAfter, func(g []string, today time.Time) reading {
			return calendar(today, year(today, g[4], g[5]), month(g[1]), g[2], g[3])
		}),
		// A part of a month counts as the month, so that "the last week of May" is not read as "last week".
		newForm(`\b(?:(last|this) |((?:the )?\w+ week(?:end)? (?:of|in) ))?`+monthNames+yearAfter, func(g []string, today time.Time) reading {
			y := year(today, g[4], g[5])
			if y == 0 && g[1] == "this" {
				y = today.Year()
			} else if g[1] == "last" {
				today = today.AddDate(0, 0, -today.Day())
			}
			r := calendar(today, y, month(g[3]), "", "")
			r.doubtful = g[0] == g[3] || g[0] == "this may"
			return r
		}),
		newForm(`\b`+yearNumber+`\b([-/.]\d\d?\b)?`, func(g []string, today time.Time) reading {
			if g[2] != "" { // the start of a longer date, or a decimal
				return reading{}
			}
			return reading{Range: period(today, "year", today.Year()-number(g[1])), doubtful: true}
		}),
		newForm(`\b(?:today|tonight|this (?:morning|afternoon|evening))\b|今天|今日|今早|今晚`, daysAgo(0)),
		newForm(`\b(?:yesterday|last night)\b|昨天|昨日|昨晚`, daysAgo(1)),
		newForm(`\b(?:the )?day before yesterday\b|前天`, daysAgo(2)),
		newForm(`\b(?:(last|this|next) (week(?: on)? )?)?(mon|tues|wednes|thurs|fri|satur|sun)day\b( (?:of )?last week\b)?`, func(g []string, today time.Time) reading {
			n := slices.Index([]string{"mon", "tues", "wednes", "thurs", "fri", "satur", "sun"}, g[3])
			switch {
			case g[1] == "next":
				return reading{Range: weekday(today, -1, n, n)}
			case g[1] == "this":
				return reading{Range: weekday(today, 0, n, n)}
			case g[2] != "" || g[4] != "":
				return reading{Range: weekday(today, 1, n, n)}
			case g[1] == "last":
				return reading{Range: latestWeekday(today.AddDate(0, 0, -1), n, n).Range}
			}
			return latestWeekday(today, n, n)
		}),
		newForm(`\b(last|this|the) weekend\b`, func(g []string, today time.Time) reading {
			if g[1] == "last" {
				return reading{Range: weekday(today, 1, 5, 6)}
			}
			return latestWeekday(today, 5, 6)
		}),
		newForm(`\b(last|this) (week|month|year)\b`, func(g []string, today time.Time) reading {
			return reading{Range: period(today, g[2], back(g[1]))}
		}),
		newForm(`\b`+amount+` `+unitNames+` ago\b`, ago),
		newForm(`\b(?:the )?(?:last|past) `+amount+` `+unitNames, recent),
		newForm(`\b(?:the last|(?:the |this )?past) ()`+unitNames+`( of\b)?`, func(g []string, today time.Time) reading {
			if g[3] != "" { // as in "the last day of school"
				return reading{}
			}
			return recent(g, today)
		}),
	}
}

func chineseForms() []form {
	return []form{
		newForm(`大前天`, daysAgo(3)),
		newForm(`(?:`+hanYear+`的? ?)?`+hanNumber+` ?月份?(?: ?`+hanDays+`)?`, func(g []string, today time.Time) reading {
			return calendar(today, year(today, g[1], g[2]), number(g[3]), g[4], g[5])
		}),
		newForm(hanYear, func(g []string, today time.Time) reading {
			return reading{Range: period(today, "year", today.Year()-year(today, g[1], g[2]))}
		}),
		newForm(hanWhich+`月(?:`+hanDays+`)?`, func(g []string, today time.Time) reading {
			first := period(today, "month", back(g[1])).First
			return calendar(today, first.Year(), int(first.Month()), g[2], g[3])
		}),
		newForm(`(?:(上上|上|这|這|本|下)[个個]?)?`+hanWeek+`([一二三四五六日天末])?`, func(g []string, today time.Time) reading {
			first, last := 0, 6
			switch g[2] {
			case "":
			case "末":
				first = 5
			case "日", "天":
				first = 6
			default:
				first, last = number(g[2])-1, number(g[2])-1
			}
			if g[1] != "" {
				return reading{Range: weekday(today, back(g[1]), first, last)}
			} else if g[2] != "" {
				return latestWeekday(today, first, last)
			}
			return reading{}
		}),
		newForm(hanNumber+hanUnit+`[以之]?前`, func(g []string, today time.Time) reading {
			if g[2] == "月" && !strings.ContainsAny(g[0], "个個") { // 三月前 is "before March"
				return reading{}
			}
			return ago(g, today)
		}),
		newForm(`(?:最近|过去|過去|近|这|這|前)的?`+hanNumber+hanUnit, recent),
	}
}

// matches returns every date in text, in order. Of those that start together, the longest comes first.
func matches(text string, today time.Time) (all []match) {
	for _, f := range forms() {
		for _, at := range f.pattern.FindAllStringSubmatchIndex(text, -1) {
			groups := make([]string, len(at)/2)
			for i := range groups {
				if at[2*i] >= 0 {
					groups[i] = text[at[2*i]:at[2*i+1]]
				}
			}
			// A day near the zero time could be mistaken for an open end.
			if r := f.read(groups, today); r.First.Year() > 1000 && !splitsWord(text, at[0]) {
				all = append(all, match{r, at[0], at[1]})
			}
		}
	}
	slices.SortStableFunc(all, func(a, b match) int { return cmp.Or(a.start-b.start, b.end-a.end) })
	return all
}

// splitsWord reports whether a date that begins at start would take the second half of a common Chinese word, as 前天
// would in 目前天气.
func splitsWord(text string, start int) bool {
	_, size := utf8.DecodeLastRuneInString(text[:start])
	return slices.ContainsFunc([]string{"目前", "之前", "以前", "提前", "当前", "當前", "如今", "过去", "過去", "基本", "网上", "網上", "一周"},
		func(word string) bool { return size > 0 && strings.HasPrefix(text[start-size:], word) })
}

// calendar reads a month, or the days from first to last in it. A year of 0 means the latest that has begun.
func calendar(today time.Time, year, month int, first, last string) reading {
	if year == 0 {
		for ago := range 9 { // enough to find a February 29
			if r := calendar(today, today.Year()-ago, month, first, last); !r.IsZero() && !r.First.After(today) {
				return reading{Range: r.Range, repeats: yearly}
			}
		}
		return reading{}
	}
	start := time.Date(year, time.Month(month), 1, 0, 0, 0, 0, time.UTC)
	length := start.AddDate(0, 1, -1).Day()
	from, to := 1, length
	if first != "" {
		from, to = number(first), number(cmp.Or(last, first))
	}
	if month < 1 || month > 12 || from < 1 || to < from || to > length {
		return reading{}
	}
	return reading{Range: Range{start.AddDate(0, 0, from-1), start.AddDate(0, 0, to-1)}}
}

// period returns the calendar day, week, month or year that is n before today's.
func period(today time.Time, unit string, n int) Range {
	switch unit {
	case "day", "天":
		return Range{today.AddDate(0, 0, -n), today.AddDate(0, 0, -n)}
	case "month", "月":
		first := time.Date(today.Year(), today.Month()-time.Month(n), 1, 0, 0, 0, 0, time.UTC)
		return Range{first, first.AddDate(0, 1, -1)}
	case "year", "年":
		first := time.Date(today.Year()-n, 1, 1, 0, 0, 0, 0, time.UTC)
		return Range{first, first.AddDate(1, 0, -1)}
	}
	return weekday(today, n, 0, 6)
}

// weekday returns some days of the week that is n before today's. Monday is day 0.
func weekday(today time.Time, n, first, last int) Range {
	monday := today.AddDate(0, 0, -(int(today.Weekday())+6)%7-7*n)
	return Range{monday.AddDate(0, 0, first), monday.AddDate(0, 0, last)}
}

func latestWeekday(today time.Time, first, last int) reading {
	r := weekday(today, 0, first, last)
	if r.First.After(today) {
		r = weekday(today, 1, first, last)
	}
	return reading{Range: r, repeats: weekly}
}

func daysAgo(n int) func([]string, time.Time) reading {
	return func(_ []string, today time.Time) reading { return reading{Range: period(today, "day", n)} }
}

// few is the most that "a few" or "a couple" is taken to mean.
const few = 5

func isVague(amount string) bool {
	return strings.Contains(amount, "few") || strings.Contains(amount, "couple") || amount == "几" || amount == "幾"
}

// ago reads an amount and a unit, as in "three weeks ago".
func ago(g []string, today time.Time) reading {
	if isVague(g[1]) {
		return reading{Range: Range{period(today, g[2], few).First, period(today, g[2], 1).Last}}
	}
	return reading{Range: period(today, g[2], number(g[1]))}
}

// recent reads an amount and a unit, as in "the past three weeks".
func recent(g []string, today time.Time) reading {
	n := max(number(g[1]), 1)
	if isVague(g[1]) {
		n = few
	}
	first := today.AddDate(0, 0, -7*n)
	switch g[2] {
	case "day", "天":
		first = today.AddDate(0, 0, -n)
	case "month", "月":
		first = today.AddDate(0, -n, 0)
	case "year", "年":
		first = today.AddDate(-n, 0, 0)
	}
	return reading{Range: Range{first, today}}
}

// back says how many weeks, months or years before this one a word points.
func back(word string) int {
	switch word {
	case "下":
		return -1
	case "last", "上", "去":
		return 1
	case "上上", "前":
		return 2
	}
	return 0
}

// year reads a year given by its number or by a word such as "last". It returns 0 if both are empty.
func year(today time.Time, digits, word string) int {
	if word != "" {
		return today.Year() - back(word)
	}
	return number(digits)
}

func month(name string) int {
	return slices.Index(strings.Fields("jan feb mar apr may jun jul aug sep oct nov dec"), name[:3]) + 1
}

// number reads digits, or a small number in English or Chinese words. It returns 0 for anything else.
func number(text string) int {
	if n, err := strconv.Atoi(text); err == nil {
		return n
	}
	switch text {
	case "a", "an":
		return 1
	case "两", "兩":
		return 2
	}
	if tens, ones, ok := strings.Cut(text, "十"); ok {
		return 10*max(number(tens), 1) + number(ones)
	}
	return 1 + max(slices.Index(strings.Fields("one two three four five six seven eight nine ten eleven twelve"), text),
		slices.Index(strings.Fields("一 二 三 四 五 六 七 八 九"), text))
}
