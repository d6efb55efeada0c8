package rank

import (
	"fmt"
	"slices"
	"testing"
)

func TestSearchFindsTheItemMeant(t *testing.T) {
	corpus := [][2]string{
		{"pdf-tools", "Merge, split and compress PDFs."},
		{"weather", "Forecasts for a city."},
		{"GitHubIssues", "Triage bug reports."},
		{"notes", "Keep notes on anything, the weather too, in a long and ever growing list."},
		{"send_message", "Deliver replies to a chat."},
		{"readHTTPHeader", "Inspect a response."},
		{"tianqi", "查询城市天气和气温"},
		{"calendar", "カレンダーに予定を追加する"},
		{"cafe", "Commander un café crème"},
		{"translate", "Put text into another language."},
		{"runner", "Run a job."},
		{"which", "Locate programs."},
	}
	var items []Item
	for _, c := range corpus {
		items = append(items, Item{{c[0], 3}, {c[1], 1}})
	}
	index := New(items)
	for query, want := range map[string]string{
		"how do I merge a PDF?": "pdf-tools", "splitting": "pdf-tools", "ＰＤＦ": "pdf-tools",
		"what is the weather": "weather", "cities": "weather",
		"github": "GitHubIssues", "issue": "GitHubIssues", "sendMessage": "send_message", "reply": "send_message",
		"http headers": "readHTTPHeader", "明天天气怎么样": "tianqi", "温": "tianqi", "予定": "calendar",
		"creme": "cafe", "translation": "translate", "running": "runner", "which": "which",
		"submarine": "", "": "", "the of": "", "温气": "",
	} {
		got := ""
		for _, match := range index.Search(query, 1) {
			got = corpus[match.Index][0]
		}
		if got != want {
			t.Errorf("%q found %q, want %q", query, got, want)
		}
	}
}

func TestRareTermsWinAndTiesKeepTheirOrder(t *testing.T) {
	index := New([]Item{{{"file copy", 1}}, {{"file move", 1}}, {{"zip make", 1}}, {{"file list", 1}}, {{"zip", 0}}, {}})
	var got []int
	for _, match := range index.Search("file file file zip", 3) {
		got = append(got, match.Index)
	}
	if want := []int{2, 0, 1}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func FuzzTextFindsItself(f *testing.F) {
	for _, seed := range []string{"readHTTPHeaders", "天气 abc", "\u0301é", "ed ing s", "\xff", "น้ำ"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		matches := New([]Item{{{text, 1}}}).Search(text, 1)
		if (len(matches) == 1) != (len(terms(Stemmer{}, text, false)) > 0) {
			t.Errorf("%q: %v", text, matches)
		}
	})
}

func BenchmarkIndexAndSearch500(b *testing.B) {
	var items []Item
	for i := range 500 {
		items = append(items, Item{{fmt.Sprint("tool-", i), 3}, {fmt.Sprintf("Reads the records of service %d and reports what changed.", i), 1}})
	}
	for b.Loop() {
		New(items).Search("changed records of 250", 8)
	}
}
