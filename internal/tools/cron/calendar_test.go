package cron

import (
	"slices"
	"testing"
	"time"

	"chela/internal/testkit/check"
)

func TestLastDaysAndNthWeekdays(t *testing.T) {
	for expr, want := range map[string][]string{
		"0 9 L * *":       {"2028-01-31", "2028-02-29", "2028-03-31"},
		"0 9 l * ?":       {"2028-01-31", "2028-02-29"},
		"0 9 L-2 * *":     {"2028-01-29", "2028-02-27"},
		"0 9 1,L * *":     {"2028-01-01", "2028-01-31", "2028-02-01"},
		"0 9 LW 4,9 *":    {"2028-04-28", "2028-09-29"},
		"0 9 15W * *":     {"2028-01-14", "2028-02-15"},
		"0 9 1W * *":      {"2028-01-03", "2028-02-01"}, // never in the month before
		"0 9 * * 1#2":     {"2028-01-10", "2028-02-14"},
		"0 9 * * mon#2":   {"2028-01-10", "2028-02-14"},
		"0 9 * * 7#1":     {"2028-01-02", "2028-02-06"},
		"0 9 * * 1#1,1#3": {"2028-01-03", "2028-01-17", "2028-02-07"},
		"0 9 * * 5L":      {"2028-01-28", "2028-02-25"},
		"0 0 9 ? * friL":  {"2028-01-28", "2028-02-25"},
		"0 9 * * FRI#L":   {"2028-01-28", "2028-02-25"},
		"0 9 * * 7L,1L":   {"2028-01-30", "2028-01-31"},
		"0 9 L * 1#2":     {"2028-01-10", "2028-01-31"},
		"0 9 * 2 2#5":     {"2028-02-29", "2056-02-29"},
		"0 9 1 JUL *":     {"2028-07-01"},
		"@ANNUAL":         nil,
		"0 9 * * 1-5#2":   nil,
		"0 9 * * 1#6":     nil,
		"0 9 32W * *":     nil,
		"0 9 * * L":       nil,
		"L 9 * * *":       nil,
	} {
		at := time.Date(2028, 1, 1, 0, 0, 0, 0, time.UTC)
		s, err := Schedule{Expr: expr}.resolved(at, time.UTC)
		if (err != nil) != (want == nil) {
			t.Errorf("%s: %v", expr, err)
			continue
		}
		var got []string
		for range want {
			at = time.UnixMilli(s.next("id", at, time.UTC)).UTC()
			got = append(got, at.Format(time.DateOnly))
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: %v, want %v", expr, got, want)
		}
	}
}

// These zones change their clocks at midnight, by half an hour, by two hours, and on a month's last day.
func TestNoJobIsSkippedOrDoubledAtAClockChange(t *testing.T) {
	for _, name := range []string{"America/Santiago", "Atlantic/Azores", "America/Havana", "Asia/Beirut", "Africa/Cairo", "Australia/Lord_Howe",
		"Antarctica/Troll", "America/Nuuk", "Europe/Berlin", "America/New_York"} {
		zone, err := time.LoadLocation(name)
		check.Must(t, err)
		for expr, want := range map[string]int{
			"0 0 * * *": 366, "30 0 * * *": 366, "45 1 * * *": 366, "0 2 * * *": 366, "15 2 * * *": 366, "30 23 * * *": 366,
			"0 0 L * *": 12, "30 0 L * *": 12, "30 2 * * 0L": 12, "30 0 * * 0": 52,
		} {
			start := time.Date(2024, 1, 1, 0, 0, 0, 0, zone)
			s, runs := Schedule{Kind: "cron", Expr: expr}, 0
			for at := s.next("id", start.Add(-time.Second), zone); at != 0 && at < start.AddDate(1, 0, 0).UnixMilli(); at = s.next("id", time.UnixMilli(at), zone) {
				runs++
			}
			if runs != want {
				t.Errorf("%s in %s ran %d times in 2024, want %d", expr, name, runs, want)
			}
		}
	}
}
