package dates

import (
	"strings"
	"testing"
	"time"
)

// It is Wednesday, 15 April 2026 in this zone, and still Tuesday in UTC.
var now = time.Date(2026, 4, 15, 1, 0, 0, 0, time.FixedZone("", 8*60*60))

var examples = map[string]string{
	"2026-04-15":               "today|this morning|Wednesday|今天",
	"2026-04-14":               "yesterday|last night|last Tuesday|on tuesday|a day ago|昨天|周二|这个星期二",
	"2026-04-13":               "the day before yesterday|two days ago|前天|两天前",
	"2026-04-12":               "大前天|上周日|3 days ago",
	"2026-04-08":               "last Wednesday",
	"2026-04-07":               "Tuesday last week|last week on Tuesday|上周二|上个礼拜二",
	"2026-04-22":               "next Wednesday|下周三",
	"2026-03-05":               "2026-03-05|2026/3/5|2026-03-05T10:00:00Z|March 5|5 March|the 5th of March, 2026|Mar. 5th 2026|3月5日|２０２６年３月５号|三月五号|上个月5号",
	"2025-12-25":               "December 25|十二月二十五日",
	"2024-02-29":               "Feb 29",
	"2026-03-01 to 2026-03-31": "in March|March 2026|2026-03|last month|a month ago|the last week of March|三月|3月份|上个月|一个月前",
	"2025-04-01 to 2025-04-30": "last April|April last year|去年四月",
	"2025-05-01 to 2025-05-31": "in May",
	"2025-01-01 to 2025-12-31": "last year|in 2025|去年|2025年",
	"2026-04-06 to 2026-04-12": "last week|a week ago|上周|一周前",
	"2026-04-11 to 2026-04-12": "last weekend|the weekend|上周末",
	"2026-04-08 to 2026-04-15": "in the past week|the last 7 days|最近七天|过去一周",
	"2026-04-10 to 2026-04-14": "a few days ago|几天前",
	"2026-03-03 to 2026-03-05": "March 3-5|3 to 5 March|between March 3 and March 5|2026-03-03..2026-03-05|2026-03-05 - 2026-03-03|3月3日到5日|从3月3号到3月5号",
	"2026-04-13 to 2026-04-17": "from Monday to Friday|周一到周五",
	"2023-11-01 to 2024-02-29": "November to February 2024|from November 2023 to February",
	"since 2026-03-01":         "since March|after February|三月以来",
	"until 2026-02-28":         "before March|until February|三月之前",
}

func TestDatesAreReadAloneAndInAQuestion(t *testing.T) {
	for want, written := range examples {
		for text := range strings.SplitSeq(written, "|") {
			if got, err := Parse(text, now); got.String() != want {
				t.Errorf("%s is %q (%v), want %s", text, got, err, want)
			}
			if got, _ := Find("Dentist "+text+"?", now); got.String() != want || got.Rest != "dentist  ?" {
				t.Errorf("in a question, %s is %q and leaves %q, want %s", text, got, got.Rest, want)
			}
		}
	}
}

func TestWordsThatOnlyLookLikeDates(t *testing.T) {
	for _, text := range []string{"", "may I march", "what does June like", "a 2048 bit key", "10.0.4.17", "2026-02-30", "2026-13-01",
		"3/5/2026", "the last day of school", "周先生", "目前天气", "一周一次", "13月", "this may help", "in 2026-02-30"} {
		if got, ok := Find(text, now); ok {
			t.Errorf("%q was read as %s", text, got)
		}
	}
	for _, text := range []string{"", "soon", "yesterday or so", "31 February 2026"} {
		if got, err := Parse(text, now); err == nil {
			t.Errorf("%q was parsed as %s", text, got)
		}
	}
}

// FuzzFind checks that a range is never empty or backwards, and that what it prints reads as the same range.
func FuzzFind(f *testing.F) {
	for _, written := range examples {
		f.Add(strings.ReplaceAll(written, "|", " to "), uint16(0))
	}
	f.Fuzz(func(t *testing.T, text string, days uint16) {
		m, ok := Find(text, now.AddDate(0, 0, int(days%3000)))
		if ok && (m.IsZero() || m.Words == "" || !m.Last.IsZero() && m.Last.Before(m.First)) {
			t.Fatalf("%q gave %+v", text, m)
		}
		if ok && m.First.Year() >= 1900 && max(m.First.Year(), m.Last.Year()) < 2100 {
			if again, err := Parse(m.String(), now); again != m.Range {
				t.Fatalf("%q gave %s, which reads as %s: %v", text, m, again, err)
			}
		}
	})
}
